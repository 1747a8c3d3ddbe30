"""The LightningDataModule of every dataset: the pipeline from loaded rows to batches."""

import inspect
import time
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import torch
from lightning import LightningDataModule

from fairlab.data.encoding import Category, Encoder
from fairlab.data.records import Dataset, Records
from fairlab.data.splits import cut_into_sources, hold_out
from fairlab.datamodule import choices
from fairlab.datamodule.augment import Augment
from fairlab.datamodule.batch import Batch
from fairlab.datamodule.choices import Adversary, Defense
from fairlab.datamodule.frozen import FrozenFeatures
from fairlab.datamodule.loader import Augmentation, Loader, Shuffler
from fairlab.defenses.selection import Selection
from fairlab.errors import InputError
from fairlab.seeds import stream
from fairlab.speed.replay import Replay

_AUGMENT = Augment(brightness=0.15, contrast=0.15, saturation=0.1, warp=0.1)


class FairDataModule(LightningDataModule):
    """Holds out clean test rows, lets an adversary corrupt sources, and a defense drop some.

    Its batches unpack as `inputs, label, group`, for fairlab's learners or any other module.

    Args:
        dataset: The name of a built-in dataset, or what a dataset's `load` function returns.
        adversary: The name of an attack, or a function of (records, controlled, rng).
        defense: The name of a defense, a source filter, or a function of the records. If that
            requires `controlled` or `max_corrupted`, it is given them.
        sources: How many sources a dataset without its own is cut into.
        corrupted: How many sources the adversary controls.
        max_corrupted: The bound that a defense may assume. On built-in data it is the truth.
        test: The share of all rows that is held out for the test.
        validation: The share of the kept rows that is held out for validation.
        by_person: Whether the rows of one person stay on one side of each split.
        batch_size: "auto" is 256 rows or 64 pictures, or fewer so that an epoch has 32 batches.
            None serves all rows as one batch.
        augment: Changes each training batch of pictures.
        raw: Whether a table's columns are served unencoded, as trees read them.
        cuda_graphs: Whether a GPU may replay the augmentation.
        seed: Decides the splits, the sources, the attack and the order of the batches.
    """

    # What `setup` finds:
    test: Records
    pool: Records  # all other rows, in their sources and after the attack
    controlled: list[int]  # the adversary's sources
    selection: Selection
    train: Records  # the kept rows, less those for validation
    validation: Records | None
    member_rows: list[np.ndarray]  # of `train`, for each model: one, unless there is an ensemble
    encoder: Encoder | None
    defense_seconds: float

    def __init__(
        self,
        dataset: str | Dataset,
        *,
        adversary: str | Adversary | None = None,
        defense: str | Defense | None = None,
        sources: int = 5,
        corrupted: int = 2,
        max_corrupted: int | None = None,
        test: float = 0.2,
        validation: float = 0.1,
        by_person: bool = True,
        batch_size: int | Literal["auto"] | None = "auto",
        augment: Augmentation | None = _AUGMENT,
        raw: bool = False,
        cuda_graphs: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(dataset, str | Dataset):
            raise InputError(
                "dataset must be a built-in dataset's name, or what a `load` function of fairlab "
                "returns. A torch Dataset needs no FairDataModule: give the Trainer its DataLoader."
            )
        if isinstance(adversary, str):
            adversary = choices.adversary_named(adversary)
        if defense is None or isinstance(defense, str):
            defense = choices.defense_named(defense or "none", max_corrupted)
        self._given = choices.dataset_named(dataset) if isinstance(dataset, str) else dataset
        self.adversary, self.defense = adversary, defense
        self.sources, self.corrupted, self.max_corrupted = sources, corrupted, max_corrupted
        self.test_share, self.validation_share, self.by_person = test, validation, by_person
        self.batch_size, self.augment, self.cuda_graphs = batch_size, augment, cuda_graphs
        self.raw, self.seed = raw, seed
        self.frozen: FrozenFeatures | None = None  # if set, its features stand in for pictures

    @cached_property
    def dataset(self) -> Dataset:
        return self._given if isinstance(self._given, Dataset) else self._given()

    @property
    def width(self) -> int | None:
        """The number of inputs that a table's rows are encoded to. Pictures have none."""
        self.setup()
        if self.encoder is None:
            return None
        return len(self.encoder.codes) if self.raw else self.encoder.width

    @property
    def categories(self) -> list[int]:
        """Which of a table's `raw` columns hold the codes of a category."""
        self.setup()
        codes = self.encoder.codes if self.encoder else ()
        return [index for index, code in enumerate(codes) if isinstance(code, Category)]

    @property
    def groups(self) -> int:
        return len(self.dataset.records.schema.groups)

    @property
    def classes(self) -> int:
        return len(self.dataset.records.schema.label_levels)

    def prepare_data(self) -> None:
        """Download the dataset if it is missing, and cache it."""
        _ = self.dataset

    def setup(self, stage: str | None = None) -> None:
        """Split, attack and defend. Every stage sees the same rows, so this works only once."""
        if not hasattr(self, "encoder"):
            self._split()
            self._attack()
            self._defend()

    def _split(self) -> None:
        pool, test = self.dataset.records, self.dataset.test
        if test is None:
            pool, test = self._hold_out(pool, self.test_share, "split")
        self._require_rows(len(pool) > 0 and len(test) > 0)
        self.test = test
        if pool.schema.sources:
            self.pool = _without_empty_sources(pool)
        else:
            self.pool = cut_into_sources(pool, self.sources, stream(self.seed, "sources"))

    def _attack(self) -> None:
        """Hand some sources, drawn by the seed alone, to the adversary."""
        count, total = self.corrupted, len(self.pool.schema.sources)
        if self.adversary is None:  # the sources still count as controlled, for the oracle's sake
            count = (count if count < total else (total - 1) // 2) * self.dataset.known_clean
        if not 0 <= count < total:
            raise InputError(
                f"The adversary can't control {count} of {total} sources. "
                f"Set the number of corrupted sources between 0 and {total - 1}."
            )
        drawn = stream(self.seed, "controlled").permutation(total)
        self.controlled = sorted(drawn[:count].tolist())
        if self.adversary is not None:
            self.pool = self.adversary(self.pool, self.controlled, stream(self.seed, "corruption"))

    @property
    def assumed_corrupted(self) -> int | None:
        """The caller's bound, or else the true count where the data is known to have been clean."""
        if self.max_corrupted is not None or not self.dataset.known_clean:
            return self.max_corrupted
        minority = (len(self.pool.schema.sources) - 1) // 2
        return len(self.controlled) if self.adversary else min(len(self.controlled), minority)

    def _defend(self) -> None:
        """Choose the sources, then cut the validation rows and fit the encoder from them alone."""
        facts = {"controlled": self.controlled, "max_corrupted": self.assumed_corrupted}
        parameters = inspect.signature(self.defense).parameters.values()
        required = {p.name for p in parameters if p.default is p.empty}
        asked = {name: fact for name, fact in facts.items() if name in required}
        started = time.perf_counter()
        self.selection = self.defense(self.pool, **asked)
        self.defense_seconds = time.perf_counter() - started

        is_kept = np.isin(self.pool.source, self.selection.kept)
        self.train, self.validation = self.pool if is_kept.all() else self.pool[is_kept], None
        if self.validation_share:
            self.train, held = self._hold_out(self.train, self.validation_share, "validation")
            self.validation = held if len(held) else None
        rows_of = self.train.rows_by_source()
        picks = (np.concatenate([rows_of[s] for s in sources]) for sources in self.selection.sets)
        self.member_rows = [np.sort(rows) for rows in picks if len(rows)]
        self._require_rows(bool(self.member_rows))

        with_group = self.train.schema.group_is_input
        self.encoder = None
        if not self.train.are_images:
            self.encoder = replace(Encoder.fit(self.train, with_group=with_group), is_raw=self.raw)

    @property
    def members(self) -> list[Records]:
        """The training rows of each model."""
        if len(self.member_rows) == 1:
            return [self.train]
        return [self.train[rows] for rows in self.member_rows]

    def encoded(self, records: Records) -> Records:
        """The records with what the model reads as their inputs."""
        if self.frozen:
            return records.replace(inputs=self.frozen(records.inputs))
        return self.encoder.encoded(records) if self.encoder else records

    def tensors(self, records: Records) -> Batch:
        """All of `records`, encoded, on the host."""
        return Batch.of_records(self.encoded(records))

    def train_dataloader(self) -> Loader | list[Loader]:
        """For an ensemble there is a loader a member, so that a step receives a batch for each."""
        trainer, kept, size = self.trainer, self.selection.kept, self.batch_size
        if trainer and trainer.strategy.broadcast(kept) != kept:
            raise InputError("The ranks' defenses kept different sources. Use one device.")
        if size == "auto":  # a small dataset in large batches would get too few updates to learn
            fewest = min(map(len, self.member_rows))
            size = min(max(fewest // 32, 8), 64 if self.train.are_images else 256)
        augment = self.augment if self.train.are_images and not self.frozen else None
        if augment and self.cuda_graphs and not (trainer and trainer.world_size > 1):
            augment = partial(Replay(), augment)
        division = 0, 1, 1
        if trainer and size:
            division = trainer.global_rank, trainer.world_size, trainer.accumulate_grad_batches
        loaders = []
        for member, rows in enumerate(map(self.tensors, self.members)):
            order = Shuffler(self.seed, member, self._step)
            loaders.append(Loader(rows, size, self._device, order, augment, *division))
        return loaders if len(loaders) > 1 else loaders[0]

    def val_dataloader(self) -> Loader:
        """Without a validation split these are the test rows, as in the original studies."""
        return self._in_order(self.validation or self.test, is_test=not self.validation)

    def test_dataloader(self) -> Loader:
        return self._in_order(self.scored[0])

    def predict_dataloader(self) -> Loader:
        return self.test_dataloader()

    @property
    def scored(self) -> tuple[Records, Records | None]:
        """The test rows. Where they may be corrupted too, those of dropped sources stand apart."""
        dataset, test = self.dataset, self.test
        if dataset.known_clean or dataset.test is not None or not test.schema.sources:
            return test, None
        kept = [self.pool.schema.sources[source] for source in self.selection.kept]
        inside = np.isin(test.schema.sources, kept)[test.source]
        return test[inside], test[~inside]

    def _in_order(self, records: Records, is_test: bool = False) -> Loader:
        size = 256 if records.are_images else 8192
        return Loader(self.tensors(records), size, self._device, is_test=is_test)

    def _step(self) -> int:
        return self.trainer.global_step if self.trainer else 0

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def _hold_out(self, records: Records, share: float, purpose: str) -> tuple[Records, Records]:
        """The remaining rows and the held-out ones. A user's people are never split up."""
        by_person = self.by_person or not self.dataset.known_clean
        units = records if by_person else records.replace(person=records.row)
        held = hold_out(units, share, stream(self.seed, purpose))
        return records[~held], records[held]

    def _require_rows(self, enough: bool) -> None:
        if not enough:
            raise InputError(
                f"{len(self.dataset.records)} rows are too few, or of too few people, to split "
                "into training and test rows. Add data, or hold out other shares of it."
            )


def _without_empty_sources(records: Records) -> Records:
    """A source of a few rows may have lost them all to the test split."""
    present = np.bincount(records.source, minlength=len(records.schema.sources)) > 0
    names = tuple(name for name, kept in zip(records.schema.sources, present, strict=True) if kept)
    source = (np.cumsum(present) - 1)[records.source]
    return records.replace(source=source, schema=replace(records.schema, sources=names))
