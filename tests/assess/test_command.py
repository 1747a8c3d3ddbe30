import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairlab.assess.__main__ import main
from fairlab.run.execute import execute
from fairlab.train import compose

MARKUP = "<script>alert(1)</script>[bold]"
ROLES = ["--target", "y", "--prediction", "decided", "--protected", "group"]
RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture
def scored(tmp_path):
    """Two groups of 1,000, which are selected at 0.5 and at 0.4."""
    rows = pd.DataFrame({"group": ["a", MARKUP] * 1000, "y": np.arange(2000) // 2 % 2})
    rows["decided"] = np.where(rows.index // 2 < np.tile([500, 400], 1000), "yes", "no")
    rows.to_csv(path := tmp_path / "scored.csv", index=False)
    return str(path)


def status(*arguments):
    try:
        main(list(map(str, arguments)))
    except SystemExit as stop:
        return stop.code
    return 0


def test_compas_gives_propublicas_false_positive_rates(real_data, capsys):
    roles = "--target two_year_recid --protected race --score decile_score --threshold 5 --json"
    main([str(real_data / "compas" / "compas-scores-two-years.csv"), *roles.split()])
    groups = json.loads(capsys.readouterr().out)["groups"]
    rates = {line["group"]: round(100 * line["false_positive_rate"], 2) for line in groups}
    assert (rates["African-American"], rates["Caucasian"]) == (44.85, 23.45)


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ("", 0),
        ("--max-gap 0.2", 0),
        ("--max-gap 0.11", 4),
        ("--max-gap 0.02", 3),
        ("--min-ratio 0.6", 0),
        ("--min-ratio 0.8", 4),
        ("--max-gap 0.2 --min-ratio 0.95", 3),
        ("--max-gap 0.05 --constraint accuracy_parity", 0),
    ],
)
def test_a_bound_is_met_or_missed_only_beyond_noise(scored, bounds, expected):
    assert status(scored, *ROLES, *bounds.split()) == expected


def test_a_name_stays_text_and_no_page_is_replaced_unasked(scored, tmp_path, capsys):
    page = tmp_path / "page.html"
    assert status(scored, *ROLES, "--out", page) == 0
    assert "[bold]" in capsys.readouterr().out
    assert "<script>" not in page.read_text() and "&lt;script&gt;" in page.read_text()
    page.write_text("mine")
    assert "exists" in status(scored, *ROLES, "--out", page)
    assert "no column" in status(scored, *ROLES, "--weight", "w", "--out", page, "--overwrite")
    assert page.read_text() == "mine"


def test_a_score_without_a_threshold_is_refused(scored):
    assert "--threshold" in status(scored, "--protected", "group", "--score", "y")


@pytest.mark.slow
def test_the_command_imports_no_torch(scored, tmp_path):
    code = "import sys; from fairlab.assess.__main__ import main; main(sys.argv[1:]); "
    code += "assert 'torch' not in sys.modules"
    arguments = [scored, *ROLES, "--out", tmp_path / "page.html"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("rare_rows", [0, 9])
def test_a_card_says_what_was_dropped_and_what_the_bound_cost_but_no_secret(tmp_path, rare_rows):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": rng.choice(["f", "m"], 3000), "site": list("abcde") * 600})
    rows["income"] = rng.normal(rows.sex == "m")
    rows["y"] = (2 * rows.income + rng.logistic(size=3000) > 1) ^ (rows.site == "d")
    rows["job"] = np.where(rows.site == "d", "secret job", rng.choice(["x", "y"], 3000))
    rows.loc[rows.index < rare_rows, "sex"] = "secret group"
    rows.to_csv(path := tmp_path / "secret.csv", index=False)
    options = {"path": path, "target": "y", "protected": "sex", "source": "site"}
    overrides = [f"dataset.{key}='{value}'" for key, value in options.items()]
    overrides += ["dataset=table", "strategy=consensus", "model=linear", "fairness.max_gap=0.03"]
    result = execute(compose(*overrides), tmp_path / "run", quiet=True)
    assert "secret job" in str(result["sources"]["reasons"])

    main([str(tmp_path / "run"), "--out", str(page := tmp_path / "card.html")])
    text, summary = page.read_text(), result["summary"]
    assert "secret" not in text and str(tmp_path) not in text
    assert "Dropped source &#39;d&#39;" in text and ("swapped" in text) == (not rare_rows)
    assert "at most 0.03" in text and f"{summary['accuracy_without_bound']:.3f}" in text
    assert f"{result['test']['dp_gap']:.3f}" in text


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_a_released_run_gets_a_card(release, tmp_path):
    run = min((RELEASED / release / "sweep").glob("toy_table-flea-flip_label*"))
    gap = json.loads((run / "result.json").read_text())["test"]["dp_gap"]
    assert status(run, "--out", page := tmp_path / "card.html", "--min-ratio", 0.1) == 4
    assert f"{gap:.3f}" in page.read_text() and "Dropped source" in page.read_text()
