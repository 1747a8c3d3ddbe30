"""The summary of a single run."""

import copy
import re

import numpy as np
import pytest

from fairlab.run.terminal import print_result
from tests.examples import evaluate
from tests.run.runs import TABLE, run


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("run"), *TABLE, "strategy=pooled", "model=trees")


@pytest.fixture
def result(finished):
    return copy.deepcopy(finished)


@pytest.fixture
def summary(capsys, tmp_path):
    def printed(result):
        print_result(result, tmp_path)
        return " ".join(capsys.readouterr().out.split())

    return printed


def figures_of(**groups):
    """Each group is its number of rows, of positive labels and of positive decisions."""
    label, decided = (
        np.concatenate([np.arange(counts[0]) < counts[kind] for counts in groups.values()])
        for kind in (1, 2)
    )
    group = np.repeat(range(len(groups)), [counts[0] for counts in groups.values()])
    return evaluate(decided - 0.5, label.astype(int), group, list(groups))


def test_a_small_group_is_named_and_the_gaps_are_given_without_it(result, summary):
    result["test"] = figures_of(a=(100, 50, 40), b=(100, 50, 30), unknown=(2, 0, 2))
    result["fairness"]["constraint"] = "equal_opportunity"
    shown = summary(result)
    assert "Parity gap 0.700" in shown
    assert "among larger groups 0.100 without sex=unknown" in shown
    assert (
        "Equal opportunity gap undefined no positive test rows in sex=unknown "
        "among larger groups 0.200 without sex=unknown"
    ) in shown


@pytest.mark.parametrize(
    ("other", "reason"),
    [((20, 20, 5), "no negative test rows in sex=b"), ((0, 0, 0), "all of one group")],
)
def test_an_undefined_gap_has_its_reason_even_if_no_groups_remain(result, summary, other, reason):
    shown = summary(result | {"test": figures_of(a=(100, 50, 40), b=other)})
    assert reason in shown
    assert "among larger groups" not in shown


def test_a_bound_is_shown_with_its_origin_and_the_way_to_do_without(result, summary, tmp_path):
    shown = summary(result)
    assert "Bound applied 0.02 on the parity gap, the default" in shown
    assert "learner=plain" in shown
    assert "asked" not in shown
    figures = (result["summary"][key] for key in ("gap", "gap_without_bound", "accuracy"))
    assert re.search(
        "held-out gap {:.3f} 95%.*{:.3f} without.* accuracy {:.3f}".format(*figures), shown
    )
    asked = run(tmp_path / "asked", *TABLE, "strategy=pooled", "fairness.max_gap=0.05")
    assert "Bound applied 0.05 on the parity gap, as asked" in summary(asked)
    plain = run(tmp_path / "plain", *TABLE, "strategy=pooled", "learner=plain")
    assert "Bound applied none" in summary(plain)


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((0, 0.1), "0.100; no more than noise"),
        ((0, 0.9), "0.900; too few test rows to tell"),
        ((0.01, 0.9), "0.900 Equalized"),
        ((0.05, 0.1), "0.100; misses the 0.02 bound"),
        ((0, 0.02), "0.020; within the 0.02 bound"),
    ],
)
def test_the_summary_says_what_an_interval_means(result, summary, interval, verdict):
    result["test"]["intervals"]["dp_gap"] = interval
    assert f"95% interval {interval[0]:.3f} to {verdict}" in summary(result)


def test_groups_go_by_their_attribute_and_of_many_only_the_extremes_are_shown(result, summary):
    result["test"] = figures_of(**{"0": (100, 50, 40), "1": (20, 10, 5)})
    assert "Positive decisions sex=0: 0.400 of 100 sex=1: 0.250 of 20" in summary(result)
    result["test"] = figures_of(**{str(n): (100, 50, 20 + (n + 5) % 24) for n in range(24)})
    assert (
        "Positive decisions sex=19: 0.200 of 100, the lowest of 24 groups "
        "sex=18: 0.430 of 100, the highest Model"
    ) in summary(result)


def test_sources_are_shown_only_if_something_had_a_say_in_them(result, summary):
    assert "Sources" not in summary(result)
    result["run"]["defense"] = "flea"
    assert "Sources kept 5 of 5" in summary(result)
    result["run"]["adversary"] = "flip_label"
    result["sources"] |= {"kept": ["0", "1", "4"], "corrupted": ["1", "2"]}
    assert "3 of 5 dropped sources 2 and 3 Corrupted sources kept 1 of 2" in summary(result)
    result["sources"]["names"] = [str(number) for number in range(300)]
    assert "dropped sources 2, 3, 5, 6 and 293 more" in summary(result)


def test_the_figures_of_a_representation_and_of_dropped_sources_are_explained(result, summary):
    leakage = {"worst": 0.9, "interval": (0.8, 1), "chance": 0.5, "width": 8}
    result["leakage"] = leakage | {"adversary": 0.6, "label_only": 0.7}
    result["retained"] = {"neighbours": None, "attributes": 0.8, "attributes_before": None}
    result["test_dropped"] = {"accuracy": 0.3}
    shown = summary(result)
    assert "Leakage, strongest probe 0.900" in shown
    assert "own group head 0.600 label alone 0.700 what the true label reveals" in shown
    assert "AUC 0.800 how well the features still predict" in shown
    assert "dropped sources 0.300 their test rows count in no other figure" in shown


def test_a_learner_without_a_defense_gives_the_run_its_title(result, summary):
    result["run"]["learner"] = "decorrelate"
    assert summary(result).startswith("decorrelate on toy_table")
