"""Any strategy runs with any adversary on any dataset, or is refused up front."""

from itertools import product

import numpy as np
import pytest

from fairlab import load
from fairlab.errors import InputError
from fairlab.run.assemble import prepare_data, prepare_learner
from fairlab.run.checks import check
from fairlab.run.execute import execute
from fairlab.targets import build
from tests.examples import options, settings

STRATEGIES, ADVERSARIES = options("strategy"), options("adversary")
SMALL = {
    "toy_table": "dataset=toy_table dataset.rows=300 trainer.max_epochs=1",
    "toy_faces": "dataset=toy_faces dataset.rows=200 dataset.size=8 "
    "model.channels=[4,8] trainer.max_epochs=1",
}


def under(adversary, overrides):
    """Composing is slow, and the adversary's settings stand apart from all others."""
    chosen = settings(overrides)
    chosen["adversary"] = settings(f"adversary={adversary}")["adversary"]
    chosen["run"]["adversary"] = adversary
    return chosen


@pytest.mark.parametrize(("strategy", "dataset"), list(product(STRATEGIES, SMALL)))
def test_every_adversary_builds_and_every_pair_of_choices_trains(strategy, dataset, tmp_path):
    for index, adversary in enumerate(ADVERSARIES):
        chosen = under(adversary, f"strategy={strategy} {SMALL[dataset]}")
        on_faces = index % len(STRATEGIES) == STRATEGIES.index(strategy)
        if on_faces == (dataset == "toy_faces"):
            result = execute(chosen, tmp_path / adversary, quiet=True)
            assert 0 <= result["test"]["accuracy"] <= 1, adversary
        else:
            check(chosen)
            data = prepare_data(chosen, build(chosen["dataset"]), "cpu")
            assert len(prepare_learner(chosen, data).members) == len(data.members)


@pytest.mark.parametrize("learner", options("learner"))
@pytest.mark.parametrize("rest", ["toy_table", "toy_table model=mlp defense=ensemble", "toy_faces"])
def test_the_saved_model_repeats_the_runs_predictions_or_the_run_is_refused(
    learner, rest, tmp_path
):
    dataset, _, rest = rest.partition(" ")
    chosen = settings(f"strategy=flea learner={learner} {SMALL[dataset]} {rest}")
    needs_one_model = "naive_adv", "pcgrad", "feature_pcgrad", "erase", "dro", "hterm"
    needs_one_model += "leace", "group_dro"
    if "ensemble" in rest and learner in needs_one_model:
        with pytest.raises(InputError, match="Use defense="):
            check(chosen)
        return
    reported = execute(chosen, tmp_path, quiet=True)["test"]
    test = prepare_data(chosen, build(chosen["dataset"]), "cpu").test
    decided = load(tmp_path).scored(test.inputs, test.group)[1].argmax(1)
    assert np.mean(decided == test.label) == reported["accuracy"]
    rates = [decided[test.group == group].mean() for group in (0, 1)]
    assert rates == [group["positive_rate"] for group in reported["groups"].values()]
