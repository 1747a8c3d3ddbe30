import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairlab.errors import InputError
from fairlab.report.comparisons import Comparison
from fairlab.report.csv_files import differences, worst_cases
from fairlab.report.naming import PAPER_ADVERSARIES


def test_the_worst_case_of_the_published_runs_is_the_published_statistic(shared):
    keys = ["dataset", "n_corrupted", "classifier", "method", "learner"]
    published, summary = (
        pd.read_csv(shared / f"reference/flea_published{part}.csv").query("n_corrupted == 2")
        for part in ("", "_summary")
    )
    runs = published.assign(
        method=list(map(str, published[keys].to_numpy().tolist())),
        accuracy=100 * published.accuracy,
        fairness=100 - 100 * published.dp_gap,
        **dict.fromkeys(["gap", "leakage", "majority", "chance"], 0.0),
        **{"point": "", "scored": 1, "eligible": True},
    )
    found = Comparison(runs).summary.loc[list(map(str, summary[keys].to_numpy().tolist()))]
    assert len(found) > 100
    for name in ("accuracy", "fairness"):
        np.testing.assert_allclose(found[name], summary[f"{name}_mean"], atol=0.006)
        np.testing.assert_allclose(found[f"{name}_std"], summary[f"{name}_std"], atol=0.006)


@pytest.mark.parametrize("last", [None, {"status": "failed", "test": None}, {"gap": None}])
def test_a_worst_case_that_lacks_a_score_is_marked_and_left_unpaired(write_run, read_studies, last):
    for adversary in ("identity", "flip_label"):
        write_run(strategy="pooled", adversary=adversary)
    write_run()
    if last:
        write_run(adversary="flip_label", **last)
    complete = worst_cases(read_studies()).set_index("method")["complete"]
    assert complete.to_dict() == {"pooled": True, "flea": False}
    assert differences(read_studies()).empty


def test_other_and_weakened_adversaries_stay_out_of_the_papers_worst_case(write_run, read_studies):
    for adversary in PAPER_ADVERSARIES:
        write_run(adversary=adversary, settings={"adversary": {"strength": 1.0}})
    write_run(0.3, adversary="ours")
    write_run(0.2, adversary="flip_label", settings={"adversary": {"strength": 0.5}})
    assert worst_cases(read_studies()).set_index("adversaries")["accuracy_mean"].to_dict() == {
        "Worst case over the FLEA paper's 11 adversaries": 80,
        "Worst case over 2 other adversaries (flip label at strength=0.5 and ours)": 20,
    }


def test_differences_match_a_paired_t_test(write_run, read_studies):
    accuracy = np.random.default_rng(0).random((2, 5, 2))  # method, seed, adversary
    for (method, seed, adversary), value in np.ndenumerate(accuracy):
        strategy = ("pooled", "flea")[method]
        write_run(value, seed=seed, adversary=PAPER_ADVERSARIES[adversary], strategy=strategy)
    (row,) = differences(read_studies()).to_dict("records")
    pooled, flea = 100 * accuracy.min(axis=2)
    assert (row["method"], row["baseline"]) == ("flea", "pooled")
    interval = row["accuracy_mean"] + np.array([-1, 1]) * row["accuracy_margin"]
    np.testing.assert_allclose(interval, stats.ttest_rel(flea, pooled).confidence_interval())


def test_differences_are_against_one_baseline_at_the_same_setting(write_run, read_studies):
    for weight in (1, 2):
        for strategy in ("pooled", "flea"):
            write_run(
                gap=0.1 / weight, strategy=strategy, settings={"fairness": {"weight": weight}}
            )
    write_run(strategy="dro")

    def pairs(baseline):
        return differences(read_studies(baseline)).set_index("method")["baseline"].to_dict()

    assert pairs("flea")["pooled at weight=2"] == "flea at weight=2"
    assert pairs("flea")["dro"] == "flea at weight=2"
    assert list(pairs("dro").values()) == ["dro"] * 4
    with pytest.raises(InputError, match="Did you mean 'flea'"):
        pairs("flee")


def test_a_study_that_lacks_the_baseline_has_no_differences(write_run, read_studies):
    for dataset, strategy in ("one", "pooled"), ("one", "flea"), ("two", "pooled"), ("two", "dro"):
        write_run(dataset=dataset, strategy=strategy)
    assert differences(read_studies("flea"))["dataset"].tolist() == ["one"]
