import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fairlab.report.__main__ import main


def test_the_report_names_failures_and_keeps_text_as_text(write_run, tmp_path):
    hostile = r"=<b>$\bad{$|_&"
    write_run(adversary=hostile)
    failed = write_run(adversary=hostile, seed=1, status="failed", error="<script>", test=None)
    main([str(tmp_path), "--pdf"])
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "<b>" not in page
    assert failed.name in page
    assert "80.0†" in page
    assert "data:image/png" in page
    assert set(pd.read_csv(tmp_path / "results.csv")["adversary"]) == {f"'{hostile}"}
    assert r"=\<b\>\$\\bad{\$\| \&" in (tmp_path / "tables.md").read_text()
    assert r"\$\textbackslash{}bad\{\$$|$ \&" in (tmp_path / "tables.tex").read_text()
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".pdf", ".tex"}


def test_probed_runs_get_curves_and_a_choice(write_run, tmp_path, capsys):
    for name, accuracy, leakage in (("pcgrad", 0.9, 0.8), ("erase", 0.85, 0.58)):
        folder = write_run(
            accuracy,
            **{"strategy": name, "learner": name, "defense": "none"},
            validation={"accuracy": accuracy, "majority_accuracy": 0.6},
            leakage={"worst": leakage, "validation_worst": leakage, "chance": 0.5, "width": 8},
            curves={"epoch": [1, 2], "accuracy": [0.7, accuracy], "adversary": [0.6, None]},
        )
    main([str(tmp_path), "--leakage-budget", "0.6"])
    for text in capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8"):
        assert f"erase with seed 0, in {folder.name}" in text
    names = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert names == {"toy-training-by-epoch", "toy-trade-off"}


def test_a_run_with_three_classes_has_a_report_and_its_summary_is_in_the_csv(write_run, tmp_path):
    group = {"count": 50, "accuracy": 0.8, "classes": {c: {"positive_rate": 1 / 3} for c in "xyz"}}
    test = {"accuracy": 0.8, "majority_accuracy": 0.4, "dp_gap": 0.1, "dp_ratio": None}
    leakage = {"worst": 0.6, "validation_worst": 0.6, "chance": 0.5, "width": 8}
    for seed, summary in enumerate([{"gap": 0.04, "gap_interval": [0.01, 0.07]}, None]):
        scores = test | {"groups": {"a": group, "b": group}}
        write_run(seed=seed, test=scores, leakage=leakage, summary=summary)
    main([str(tmp_path), "--leakage-budget", "0.7"])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "with each class in turn taken as the positive one" in page
    found = pd.read_csv(tmp_path / "results.csv").filter(like="summary.")
    assert found.iloc[0].to_dict() == {
        "summary.gap": 0.04,
        "summary.gap.low": 0.01,
        "summary.gap.high": 0.07,
    }


def test_the_page_says_which_study_is_from_older_code(write_run, tmp_path):
    os.utime(write_run(versions={"code": "bbbbbb"}) / "result.json", (1, 1))
    write_run(versions={"code": "aaaaaa"}, settings={"protocol": {"added": True}})
    main([str(tmp_path)])
    assert "Runs from older code are in toy. " in (tmp_path / "report.html").read_text()


def test_a_sweep_of_which_every_cell_was_refused_has_a_report(write_run, tmp_path):
    folder = write_run()
    plan = json.loads((folder / "result.json").read_text()) | {"refused": "No meaning."}
    (folder / "result.json").unlink()
    (folder / "cell.json").write_text(json.dumps(plan))
    main([str(tmp_path)])
    assert "No meaning." in (tmp_path / "report.html").read_text()


def test_a_new_report_removes_its_own_outdated_figures_and_no_others(write_run, tmp_path):
    write_run()
    main([str(tmp_path)])
    (tmp_path / "figures" / "1-mine.png").touch()
    main([str(tmp_path), "--pdf"])
    assert [path.name for path in (tmp_path / "figures").glob("*.png")] == ["1-mine.png"]
    assert list((tmp_path / "figures").glob("*.pdf"))


@pytest.mark.parametrize("reported_before", [False, True])
def test_a_file_that_no_report_wrote_is_not_replaced(write_run, tmp_path, reported_before):
    write_run()
    if reported_before:
        main([str(tmp_path)])
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(SystemExit, match="won't be replaced"):
        main([str(tmp_path)])
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize("dropped", [None, {"accuracy": 0.2}])
def test_methods_are_compared_only_on_the_same_test_rows(write_run, tmp_path, dropped):
    write_run(strategy="pooled", defense="none")
    write_run(test_dropped=dropped)
    main([str(tmp_path)])
    assert len(pd.read_csv(tmp_path / "differences.csv")) == (not dropped)
    assert ("dataset.test" in (tmp_path / "report.html").read_text()) == bool(dropped)


def test_a_sweep_with_nothing_but_failures_has_a_report(write_run, tmp_path):
    write_run(status="failed", error="no such file", test=None, sources=None)
    main([str(tmp_path)])
    assert "no such file" in (tmp_path / "report.html").read_text()


def test_a_folder_without_runs_is_refused_and_left_alone(tmp_path):
    with pytest.raises(SystemExit, match="No run"):
        main([str(tmp_path / "absent")])
    assert not list(tmp_path.iterdir())


def test_reporting_needs_no_torch():
    code = "import sys, fairlab.report.sweep_report; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_file_of_a_report_holds_an_absolute_path(write_run, tmp_path):
    for year in (2020, 2021):
        path = f"/home/private person/{year}/loans.csv"
        settings = {"dataset": {"path": path, "test": [f"{path}.gz"]}, "model": {"weights": path}}
        write_run(dataset="table", settings=settings, notices=[f"{path} has <odd> rows."])
    write_run(dataset="table", settings=settings, seed=1, status="failed", error=f"No {path}!")
    main([str(tmp_path), "--out", str(tmp_path / "out")])
    written = b"".join(f.read_bytes() for f in (tmp_path / "out").rglob("*") if f.is_file())
    assert b"private person" not in written and bytes(tmp_path.parent) not in written
    for text in (b"loans (2020/loans.csv)", b"No loans.csv!", b"loans.csv has &lt;odd&gt; rows."):
        assert text in written


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_float_fits_a_two_column_paper(write_run, tmp_path):
    for number in range(52):
        settings = {"fairness": {"weight": number}, "defense": {"rule": f"[{number // 26}]_é^%"}}
        write_run(0.9 - number / 500, 0.3 - number / 200, settings, strategy="dro")
    main([str(tmp_path), "--pdf", "--name", "toy", "R&D #1 " + "with a long name " * 4])
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{figures}\input{tables}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert not re.search(rb"Overfull|too large|multiply defined", log)
    labels = re.findall(r"newlabel\{(.*?)\}", (tmp_path / "paper.aux").read_text())
    assert len(labels) == len(set(labels)) > 4
    figure = next((tmp_path / "figures").glob("*.pdf")).read_bytes()
    assert b"/FontFile2" in figure and b"/Type3" not in figure


def test_the_page_defines_a_measure_once_and_each_float_for_itself(write_run, tmp_path):
    for strategy in ("pooled", "flea"):
        write_run(strategy=strategy)
    main([str(tmp_path), "--out", str(out := tmp_path / "report")])
    definition = "The parity gap is the largest difference"
    assert (out / "report.html").read_text("utf-8").count(definition) == 1
    floats = [path.read_text("utf-8") for path in out.glob("*/toy-[sd][ci]*.tex")]
    assert len(floats) == 3 and all(definition in text for text in floats)


def test_the_opening_figure_is_tensorboards_first_card(write_run, tmp_path):
    for adversary in ("identity", "flip_label"):
        write_run(adversary=adversary)
    main([str(tmp_path)])
    events = EventAccumulator(str(tmp_path / "summary")).Reload()
    (card,) = events.Images("1 Results/0 whole sweep, test rows")
    assert card.encoded_image_string == (tmp_path / "figures/toy-adversaries.png").read_bytes()
