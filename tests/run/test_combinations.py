"""What a run allows follows from the classes, whatever their options are called."""

import pytest

from fairlab.data.builtin import toy_table
from fairlab.errors import InputError
from fairlab.learners.base import Learner
from fairlab.run.checks import check
from tests.examples import settings
from tests.run.runs import TABLE, run


class Contrary(Learner):
    def losses(self, member, batch):
        return [super().losses(member, type(batch)(batch.inputs, 1 - batch.label, batch.group))[0]]


class HeadOnly(Learner):
    def losses(self, member, batch):
        return [self.objective(member(batch.inputs), batch).total()]


class Shaping(Learner):
    shapes_features = True


def undeclared(rows):
    return toy_table.load(rows)


def own(name):
    return "learner=plain", f"learner._target_={__name__}.{name}"


def test_a_users_losses_train_the_default_model_of_a_table(tmp_path):
    result = run(tmp_path, *TABLE, *own("Contrary"), "optimizer.lr=0.1", "weighting=sum")
    assert result["run"]["model"] == "linear"
    assert result["test"]["accuracy"] < 0.35


def test_a_group_head_that_nothing_trained_is_not_reported(tmp_path):
    result = run(tmp_path, *TABLE, *own("HeadOnly"), "model=mlp")
    assert result["leakage"]["adversary"] is None
    assert "adversary" not in result["curves"]
    assert result["run"]["weighting"] == "sum"


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("Shaping", "", "model=mlp"),
        ("Shaping", "model=mlp defense=ensemble", "one representation"),
        ("Shaping", "model=mlp weighting=mgda", "no use for a weighting"),
        ("HeadOnly", "model=cnn", "reads pictures"),
    ],
)
def test_a_users_learner_is_refused_for_what_its_class_declares(name, overrides, message):
    with pytest.raises(InputError, match=message):
        check(settings(f"dataset=toy_table {' '.join(own(name))} {overrides}"))


def test_a_model_that_cannot_read_a_users_dataset_is_refused_once_that_is_loaded(tmp_path):
    with pytest.raises(InputError, match="reads pictures"):
        run(tmp_path, *TABLE, f"dataset._target_={__name__}.undeclared", "model=cnn")


def test_a_model_that_makes_one_decision_is_named(tmp_path):
    untrained = "learner=plain", "model=mlp", "optimizer.lr=1e-9", "model.hidden=[1]"
    (notice,) = [n for n in run(tmp_path / "a", *TABLE, *untrained)["notices"] if "decides" in n]
    assert "100.0% of the test rows" in notice
    assert not run(tmp_path / "b", *TABLE, "learner=plain")["notices"]
