import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.base import clone

from fairlab import ConsensusFilter, FleaFilter
from fairlab.defenses.flea import flea
from tests.examples import table

RECORDS = table(2000)
RECORDS = RECORDS.replace(label=np.where(RECORDS.source == 1, 1 - RECORDS.label, RECORDS.label))
FRAME = pd.DataFrame(RECORDS.inputs[:, :2]).assign(
    kind=np.array(list("pqr"))[RECORDS.inputs[:, 2].astype(int)]
)
ARGUMENTS = {
    "X": FRAME,
    "y": np.array(["no", "yes"])[RECORDS.label],
    "sensitive_features": pd.Series(np.array(["f", "m"])[RECORDS.group], index=RECORDS.row[::-1]),
    "sources": list(np.array(list("abcde"))[RECORDS.source]),
}


def test_frames_and_names_give_the_pipelines_verdict():
    found = FleaFilter(max_corrupted=1).fit(**ARGUMENTS)
    assert found.kept_.tolist() == ["a", "c", "d", "e"]
    assert (found.mask_ == (RECORDS.source != 1)).all()
    np.testing.assert_allclose(found.scores_, flea(RECORDS, max_corrupted=1).scores, atol=1e-6)


def test_it_clones_and_pickles():
    found = clone(FleaFilter(1, scores=("discrepancy",))).fit(**ARGUMENTS)
    restored = pickle.loads(pickle.dumps(found))
    assert restored.get_params()["scores"] == ("discrepancy",)
    assert (restored.discrepancy_ == found.discrepancy_).all()
    assert restored.disparity_ is None


def test_consensus_needs_no_count_and_gives_reasons_after_cloning_and_pickling():
    found = pickle.loads(pickle.dumps(clone(ConsensusFilter(risk=0.01)).fit(**ARGUMENTS)))
    assert found.get_params() == {"max_corrupted": None, "risk": 0.01}
    assert found.kept_.tolist() == ["a", "c", "d", "e"]
    assert (found.mask_ == (RECORDS.source != 1)).all()
    assert found.reasons_[1].startswith("Labels")


def test_flea_says_that_it_needs_two_labels_and_groups():
    for change in ({"y": RECORDS.row % 3}, {"sensitive_features": None}):
        with pytest.raises(ValueError, match="use consensus"):
            FleaFilter(1).fit(**ARGUMENTS | change)


def test_a_source_with_an_empty_column_is_flagged_and_kept():
    frame = FRAME.assign(kind=FRAME.kind.mask(RECORDS.source == 3))
    found = ConsensusFilter().fit(**ARGUMENTS | {"X": frame})
    assert (found.kept_.tolist(), found.flagged_.tolist()) == (["a", "c", "d", "e"], ["d"])
    assert "'kind' is empty" in found.reasons_[3]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shares_items", [False, True])
def test_of_40_annotators_exactly_the_three_who_guess_are_dropped(seed, shares_items):
    rng = np.random.default_rng(seed)
    item = np.arange(6000) % (1500 if shares_items else 6000)
    truth = rng.integers(10, size=6000)
    X = (rng.normal(size=(10, 16))[truth] + rng.normal(size=(6000, 16)))[item]
    output = rng.lognormal(size=37)
    annotator = rng.choice(40, 6000, p=np.r_[[1 / 9] * 3, output / output.sum() * 2 / 3])
    skill = np.r_[0, 0, 0, rng.uniform(0.65, 0.98, 37)]
    y = np.where(rng.random(6000) < skill[annotator], truth[item], rng.integers(10, size=6000))
    found = ConsensusFilter().fit(X, y, sources=annotator)
    assert found.kept_.tolist() == list(range(3, 40))
    assert len(found.flagged_) <= 2
    assert spearmanr(found.scores_, -skill).statistic > 0.7


@pytest.mark.parametrize("kind", [FleaFilter, ConsensusFilter])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": RECORDS.row}, "two values"),
        ({"y": RECORDS.label[1:]}, "2000 rows and y has 1999"),
        ({"sensitive_features": np.zeros(2000)}, "single group"),
        ({"sources": [None, *ARGUMENTS["sources"][1:]]}, "missing in 1 rows"),
    ],
)
def test_bad_arguments_are_named(kind, change, cause):
    with pytest.raises(ValueError, match=cause):
        kind(1).fit(**ARGUMENTS | change)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, fairlab; sys.exit(bool({'torch', 'sklearn', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
