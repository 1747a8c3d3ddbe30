"""Each guide runs from top to bottom in an empty folder, and gives what its text promises."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairlab import Eraser, example
from tests.docs.pages import ROOT, blocks, follow, read, run_python, run_shell


def result_in(folder):
    return json.loads(Path(folder, "result.json").read_text())


def dropped_in(result):
    return set(result["sources"]["names"]) - set(result["sources"]["kept"])


def assert_summary_is_as_shown(page, printed):
    """Every line of the page's sample output begins with words that were really printed."""
    for _, sample in blocks(page, "text"):
        for words in re.findall(r"(?m)^ {0,3}([A-Za-z][A-Za-z, ]+?)  ", sample):
            assert words in "".join(printed)


def test_every_guide_has_a_test():
    tests = "".join(map(read, Path(__file__).parent.glob("test_*.py")))
    assert [p.name for p in ROOT.glob("docs/guides/*") if f"guides/{p.name}" not in tests] == []


@pytest.mark.slow
def test_the_training_guide_drops_the_corrupted_sources_and_extends_its_sweep():
    printed = follow(page := "docs/guides/train.md")
    assert_summary_is_as_shown(page, printed)
    leakage = result_in("outputs/first")["leakage"]
    assert leakage["worst"] > max(0.75, leakage["adversary"])
    attacked = result_in("outputs/attacked")
    assert dropped_in(attacked) == set(attacked["sources"]["corrupted"])
    assert "27 cells, 9 to run" in printed[-1]
    gap = pd.read_csv("outputs/study/worst_case.csv").set_index("method")["gap_mean"]
    assert gap["pooled"] > 2 * max(gap["flea"], gap["oracle"])


def test_the_audit_guides_filter_drops_the_broken_site():
    example.main([])
    names = run_python("docs/guides/audit.md")
    assert set(names["rows"].site) - set(names["trusted"].site) == {"south"}


def test_the_swapped_site_shrinks_probabilities_and_hardly_moves_decisions():
    example.main([])
    rows = pd.read_csv("pooled.csv")
    X = pd.get_dummies(rows[["income", "debt", "age", "education", "housing"]], dtype=float)
    X = ((X - X.mean()) / X.std()).fillna(0)
    sound, pooled = (
        pd.Series(LogisticRegression().fit(X.loc[own.index], own.approved).predict_proba(X)[:, 1])
        for own in (rows[rows.site != "south"], rows)
    )
    assert ((sound > 0.5) != (pooled > 0.5)).mean() < 0.03
    highest = [p.nlargest(len(p) // 10).mean() for p in (sound, pooled)]
    assert highest == pytest.approx([0.95, 0.8], abs=0.03)


@pytest.mark.slow
def test_the_audit_guide_drops_the_broken_site_unless_told_to_keep_it():
    printed = follow(page := "docs/guides/audit.md")
    assert_summary_is_as_shown(page, printed)
    assert "accuracy from 79.7% to 79.7%" in printed[0]
    verdicts = r"(?m)^(\w+) +(dropped|flagged|kept) "
    ranking = re.findall(verdicts, printed[-1])
    assert len(ranking) == 5 and ranking == re.findall(verdicts, blocks(page, "text")[-1][1])
    assert set(pd.read_csv("outputs/audit/kept.csv").site) == {"centre", "east", "north", "west"}
    assert set(pd.read_csv("outputs/audit/suspects.csv").site) == {"south"}
    overruled = json.loads(Path("audit.json").read_text())
    assert (overruled["dropped"], overruled["flagged"]) == ([], ["south"])


def test_the_classifier_guides_estimator_is_accurate_and_fair_on_held_out_rows():
    example.main([])
    names = run_python("docs/guides/classifier.md")
    assert names["accuracy"] > (names["test"].approved == "no").mean() + 0.1
    assert names["rates"].max() - names["rates"].min() < 0.06  # 0.2 without the bound


@pytest.mark.slow
def test_the_classifier_guide_trains_within_the_gap_and_scores_new_rows():
    assert_summary_is_as_shown(page := "docs/guides/classifier.md", follow(page))
    result = result_in("outputs/fair")
    assert dropped_in(result) == {"south"} and result["test"]["dp_gap"] < 0.06
    scored = pd.read_csv("decisions.csv")
    assert len(scored) == 100 and ((scored.probability > 0.5) == (scored.prediction == "yes")).all()


@pytest.mark.slow
def test_the_assessment_guide_stops_a_pipeline_and_explains_a_model():
    printed = follow("docs/guides/assess.md")
    assert "certainly higher for 'male'" in printed[0] and "status 3" in printed[1]
    assert "Dropped source &#39;south&#39;" in Path("card.html").read_text()
    assert pd.read_csv("reasons.csv").reason_1.mode().item() == "income"


def test_the_erasure_guides_eraser_leaves_little_of_the_group():
    names = run_python("docs/guides/erase.md")
    assert names["before"].worst > 0.95 and names["after"].worst < 0.6
    assert names["kept"] == pytest.approx(0.7, abs=0.05)
    assert (Eraser.load("eraser.npz").transform(names["X"]) == names["Z"]).all()


@pytest.mark.slow
def test_the_erasure_guide_erases_a_network_and_chooses_a_strength():
    printed = follow("docs/guides/erase.md")
    leakage = result_in("outputs/erased")["leakage"]
    assert leakage["worst"] < 0.6
    assert pd.read_csv("features.csv").filter(like="feature_").shape == (100, leakage["width"])
    assert "strength=1" in printed[-1]


@pytest.mark.slow
def test_the_picture_guide_learns_smiles_from_files():
    follow("docs/guides/pictures.md")
    assert result_in("outputs/smiles")["test"]["accuracy"] > 0.8
    assert pd.read_csv("smiles.csv").probability.count() == 600


@pytest.mark.slow
def test_the_readmes_commands_on_a_table_run_as_written():
    (script,) = (code for _, code in blocks("README.md", "sh") if "fairlab.example" in code)
    run_shell(script)
    assert dropped_in(result_in("outputs/loans")) == {"south"}
    assert len(pd.read_csv("scores.csv")) == 100


def test_the_example_replaces_no_file(tmp_path):
    Path("new.csv").write_text("mine")
    with pytest.raises(SystemExit, match=r"new\.csv exists"):
        example.main([])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_example_accepts_its_own_files_and_no_others():
    example.main([])
    pooled, new = Path("pooled.csv"), Path("new.csv")
    written, rows = pooled.stat().st_mtime_ns, new.read_bytes()
    new.unlink()
    example.main([])
    example.main([])
    assert (pooled.stat().st_mtime_ns, new.read_bytes()) == (written, rows)
    new.write_bytes(edited := rows.replace(b"1", b"2", 1))
    with pytest.raises(SystemExit, match=r"new\.csv exists"):
        example.main([])
    assert new.read_bytes() == edited
