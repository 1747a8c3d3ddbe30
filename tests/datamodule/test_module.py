from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning import LightningModule
from numpy.testing import assert_array_equal
from torch.nn.functional import binary_cross_entropy_with_logits

from fairlab import ConsensusFilter, FairDataModule
from fairlab.data.records import Dataset
from fairlab.errors import InputError
from fairlab.run.assemble import prepare_data
from fairlab.targets import build
from tests.examples import settings, table
from tests.learners.loaders import trainer


def prepared(overrides, records=None):
    chosen = settings(f"dataset=toy_table {overrides}")
    return prepare_data(chosen, Dataset(records or table(sources=0)), "cpu")


def test_strategies_with_one_seed_face_the_same_corrupted_data():
    first, second, other = (
        prepared(f"adversary=random {overrides}")
        for overrides in ("strategy=flea", "strategy=pcgrad split.validation=0.3", "seed=1")
    )
    for field in ("inputs", "label", "group", "source"):
        assert_array_equal(getattr(first.pool, field), getattr(second.pool, field))
    assert_array_equal(first.test.row, second.test.row)
    assert set(first.test.row) != set(other.test.row)


def test_test_rows_are_clean_and_apart_even_from_rows_that_an_attack_copied():
    data = prepared("strategy=pooled adversary=resample_protected")
    assert_array_equal(data.test.label, data.dataset.records.label[data.test.row])
    train, validation, test = (set(r.row) for r in (data.train, data.validation, data.test))
    assert not (train & validation or train & test or validation & test)


def test_the_oracle_drops_the_controlled_sources_under_identity_too():
    data = prepared("strategy=oracle")
    assert len(data.controlled) == 2
    assert set(data.train.source) == set(data.validation.source) == {*range(5)} - {*data.controlled}


def test_a_dropped_source_has_no_say_in_the_encoder():
    clean = prepared("strategy=oracle", records := table())
    wild = np.isin(records.source, clean.controlled)[:, None] * np.float32([1e6, 0, 0])
    assert (
        prepared("strategy=oracle", records.replace(inputs=records.inputs + wild)).encoder
        == clean.encoder
    )


def test_the_group_as_an_input_changes_with_the_group():
    records = table()
    records = records.replace(schema=replace(records.schema, group_is_input=True))
    data = prepared("strategy=pooled adversary=flip_protected", records)
    assert (data.train.group != records.group[data.train.row]).any()
    assert_array_equal(data.tensors(data.train).inputs[:, -1] > 0, data.train.group == 1)


def test_a_users_people_stay_on_one_side_under_the_published_protocol_too():
    records = table(600).replace(person=np.arange(600) // 3)
    chosen = settings("dataset=toy_table strategy=pooled protocol=published")
    data = prepare_data(chosen, Dataset(records, known_clean=False), "cpu")
    assert not set(data.train.person) & set(data.test.person)


def test_a_datamodule_made_by_names_has_the_command_lines_rows():
    ours = FairDataModule("toy_table", adversary="random_anchor_1", defense="flea", seed=2)
    ours.prepare_data()
    for stage in ("fit", "test"):  # the second call must not attack again
        ours.setup(stage)
    chosen = settings("dataset=toy_table strategy=flea adversary=random_anchor_1 seed=2")
    theirs = prepare_data(chosen, build(chosen["dataset"]), "cpu")
    for part in ("train", "validation", "test"):
        assert_array_equal(getattr(ours, part).row, getattr(theirs, part).row)
    assert ours.selection.kept == theirs.selection.kept != [*range(5)]


def test_its_defaults_are_the_command_lines():
    ours, chosen = FairDataModule("toy_faces"), settings("dataset=toy_faces")
    theirs = prepare_data(chosen, build(chosen["dataset"]), "cpu")
    for name in ("augment", "batch_size", "sources", "corrupted", "test_share", "validation_share"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert ours.dataset.digest == theirs.dataset.digest


def test_without_a_batch_size_all_rows_are_one_batch_under_accumulation_too():
    data = FairDataModule("toy_table", batch_size=None)
    data.setup()
    data.trainer = trainer(accumulate_grad_batches=4)
    assert [len(batch.label) for batch in data.train_dataloader()] == [len(data.train)]


def test_it_serves_anyones_module():
    class Theirs(LightningModule):
        def training_step(self, batch):
            inputs, label, _ = batch
            return binary_cross_entropy_with_logits(self.head(inputs)[:, 0], label)

        def test_step(self, batch):
            self.log("accuracy", ((self.predict_step(batch) > 0) == batch[1]).float().mean())

        validation_step = test_step

        def predict_step(self, batch):
            return self.head(batch[0])[:, 0]

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.1)

    data = FairDataModule("toy_table", adversary="flip_label", defense=ConsensusFilter())
    (model := Theirs()).head = torch.nn.Linear(data.width, 1)
    trainer().fit(model, data)
    assert trainer().test(model, data, verbose=False)[0]["accuracy"] > 0.75
    assert len(torch.cat(trainer().predict(model, data))) == len(data.test)
    assert not set(data.selection.kept) & set(data.controlled)


@pytest.mark.parametrize(("strategy", "sources"), [("pooled", 1), ("oracle", 2), ("flea", 3)])
def test_few_sources_need_no_setting_for_an_attack_that_nobody_asked_for(strategy, sources):
    data = prepared(f"strategy={strategy}", table(sources=sources))
    assert len(data.selection.kept) > sources / 2


@pytest.mark.parametrize("given", [{"dataset": "adlt"}, {"adversary": "flip"}, {"defense": "fle"}])
def test_a_misspelt_name_gets_a_suggestion(given):
    with pytest.raises(InputError, match="Did you mean"):
        FairDataModule(**{"dataset": "adult"} | given)
