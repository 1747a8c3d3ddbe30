"""Each shape of sweep gets its own tables, figures and sentences."""

from itertools import product

import matplotlib
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.text import Text

from fairlab.report.blocks import Bold, Drawing, Table
from fairlab.report.naming import PAPER_ADVERSARIES
from fairlab.report.plotting import STYLE
from fairlab.report.sentences import choice


def drawn(drawing):
    with matplotlib.rc_context(STYLE):
        figure = drawing.draw()
        figure.draw_without_rendering()
    return figure


def bold(table):
    return [text for row in table.rows for text in row if isinstance(text, Bold)]


@pytest.mark.parametrize("gap_varies", [False, True])
def test_a_swept_weight_is_a_curve_of_accuracy_against_the_gap(write_run, read_blocks, gap_varies):
    for weight, accuracy, gap in ((0, 0.85, 0.2), (1, 0.82, 0.1), (10, 0.75, 0.02)):
        for seed, shift in enumerate((-0.01, 0.01)):
            scores = accuracy + shift, gap + shift * gap_varies
            write_run(*scores, {"fairness": {"weight": weight}}, seed=seed)
    (axes,) = drawn(read_blocks(Drawing)["trade-off"]).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Parity gap (%)", "Accuracy (%)")
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[20, 85], [10, 82], [2, 75]])
    assert (np.diff(axes.collections[-1].get_sizes()) > 0).all()
    band = axes.patches[0].get_path() if gap_varies else axes.collections[0].get_paths()[0]
    points = [(15, 84.3), (15, 84.8), (20.8, 85), (21.2, 85)]
    assert band.contains_points(points).tolist() == [True, False, gap_varies, False]


def test_a_method_that_ignores_the_swept_setting_is_one_point(write_run, read_sections):
    for weight in (1, 2):
        write_run(gap=0.1 / weight, settings={"fairness": {"weight": weight}})
        write_run(strategy="dro", settings={"fairness": {"weight": weight}})
    (section,) = read_sections()
    table = next(block for block in section.blocks if isinstance(block, Table))
    assert [row[:2] for row in table.rows[:-1]] == [["dro", ""], ["flea", "1"], ["flea", "2"]]
    assert section.notices == ["No value of fairness.weight changes dro, so it is shown once."]


@pytest.mark.parametrize("section", ["fairness", "learner"])
def test_a_study_is_reported_by_the_gap_that_it_constrained(write_run, read_blocks, section):
    write_run(gap=0.1, settings={section: {"constraint": "equalized_odds"}})
    table = read_blocks(Table)["scores"]
    assert (table.header[2], table.rows[0][2]) == ("Equalized-odds gap", "30.0")
    assert "equalized-odds gap is" in table.legend() and "parity" not in table.legend().lower()


@pytest.mark.parametrize(
    ("section", "key", "name"),
    [
        ("sources", "count", "by-sources"),
        ("sources", "corrupted", "by-corrupted"),
        ("adversary", "strength", "flip_label by-strength"),
    ],
)
def test_a_swept_threat_is_a_curve_for_each_method(write_run, read_blocks, section, key, name):
    for value in (3, 1, 2):
        settings = {section: {key: value}}
        write_run(0.8 - value / 10, settings=settings, strategy="pooled", adversary="flip_label")
        write_run(0.8, settings=settings, adversary="flip_label")
    pooled, flea = drawn(read_blocks(Drawing)[name]).axes[0].lines[:2]
    np.testing.assert_allclose(pooled.get_xydata(), [[1, 70], [2, 60], [3, 50]])
    np.testing.assert_allclose(flea.get_ydata(), 80)
    assert read_blocks(Table)[name].rows[1:4] == [
        [str(n), f"{80 - 10 * n}.0", "80.0"] for n in (1, 2, 3)
    ]


def test_the_best_is_bold_but_never_an_oracle_or_an_incomplete_method(write_run, read_blocks):
    for adversary in ("identity", "flip_label"):
        for strategy, scores in {
            "pooled": (0.8, 0.2),
            "flea": (0.7, 0.1),
            "oracle": (0.9, 0),
        }.items():
            write_run(*scores, strategy=strategy, adversary=adversary)
    write_run(0.99, 0.01, strategy="dro")
    tables = read_blocks(Table)
    assert bold(tables["scores"]) == ["80.0", "10.0"]
    assert tables["adversaries"].header == ["Adversary", "pooled", "dro", "flea", "oracle"]
    assert tables["adversaries"].rows[2] == ["flip label", "80.0", "n/a", "70.0", "90.0"]


def test_datasets_stand_side_by_side_and_a_method_keeps_its_colour(write_run, read_sections):
    write_run(0.7, dataset="one", strategy="pcgrad", learner="mine")
    write_run(0.6, dataset="one", strategy="pcgrad", learner="able")
    write_run(0.9, dataset="two", strategy="pcgrad", learner="mine")
    figure, table = read_sections()[0].blocks
    assert table.spans == [("one", 2), ("two", 2)]
    assert table.rows[:2] == [
        ["able", "60.0", "10.0", "n/a", "n/a"],
        ["mine", "70.0", "10.0", "90.0", "10.0"],
    ]
    (able, mine), (mine_again,) = (
        [to_hex(c.get_edgecolor()) for c in a.findobj(PathCollection)] for a in drawn(figure).axes
    )
    assert able != mine == mine_again


def test_the_budget_is_met_on_validation_data_whatever_the_test_data_says(write_run, read_studies):
    validation = [(0.95, 0.70), (0.85, 0.60), (0.80, 0.55), (0.99, None), (0.6, 0.5)]
    test = [(0.99, 0.50), (0.70, 0.65), (0.90, 0.50), (0.99, 0.50), (0.99, 0.50)]
    for seed, (seen, unseen) in enumerate(zip(validation, test, strict=True)):
        leakage = {"validation_worst": seen[1], "worst": unseen[1]}
        scores = {"accuracy": seen[0], "majority_accuracy": 0.6}
        write_run(unseen[0], seed=seed, validation=scores, leakage=leakage)
    assert "is flea with seed 1," in choice(*read_studies(), 0.6)
    assert "no run within" in choice(*read_studies(), 0.5)


def test_a_stored_leakage_of_one_bit_wins_nothing(
    write_run, read_studies, read_sections, read_blocks
):
    for strategy, worst, width in (("pooled", 0.9, 128), ("pcgrad", 0.8, 128), ("erase", 0.51, 1)):
        leakage = {"worst": worst, "validation_worst": worst, "width": width, "chance": 0.5}
        validation = {"accuracy": 0.8, "majority_accuracy": 0.6}
        write_run(strategy=strategy, leakage=leakage, validation=validation)
    (finding,) = read_sections()[0].findings
    assert "no run within a leakage of 60.0%" in choice(*read_studies(), 0.6)
    assert "pcgrad has the lowest leakage (width 128, chance 50%)" in finding
    tables = read_blocks(Table)
    assert bold(tables["leakage"]) == ["80.0"]
    assert [row[0] for row in tables["leakage"].rows] == ["pooled", "pcgrad"]
    assert tables["differences"].rows[-1] == ["erase", "+0.0", "+0.0", "n/a"]
    _, panel = drawn(read_blocks(Drawing)["trade-off"]).axes
    assert (panel.get_xlabel(), len(panel.containers)) == ("Leakage (%)", 2)


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [((0.02, 0.03, 0.02), "Only the difference in parity gap"), ((0, 0.3, 0.1), "Neither")],
)
def test_the_finding_says_whether_the_winner_is_beyond_noise(
    write_run, read_sections, gaps, verdict
):
    for seed, gap in enumerate(gaps):
        write_run(0.75, 0.2, strategy="pooled", seed=seed)
        write_run(0.75, gap, seed=seed)
    (finding,) = read_sections()[0].findings
    assert f"flea has the lowest mean parity gap: {np.mean(gaps):.1%} against 20.0%" in finding
    assert verdict in finding


def test_a_constant_classifier_is_no_winner_and_never_bold(write_run, read_sections, read_blocks):
    methods = {"pooled": (0.8, 0.2, 0.9), "pcgrad": (0.7, 0.1, 0.8), "erase": (0.6, 0, 0.5)}
    for (strategy, (accuracy, gap, worst)), seed in product(methods.items(), (0, 1)):
        leakage = {"worst": worst, "width": 8, "chance": 0.5}
        write_run(accuracy, gap, strategy=strategy, seed=seed, leakage=leakage)
    (finding,) = read_sections()[0].findings
    assert "pcgrad has the lowest mean leakage" in finding
    assert "accuracy of erase is no better than the majority baseline, 60.0%" in finding
    for name in ("scores", "leakage", "differences"):
        table = read_blocks(Table)[name]
        assert {row[0] for row in table.rows if Bold in map(type, row)} - {"pooled"} == {"pcgrad"}
        assert "beat the majority baseline" in table.note


def test_under_each_adversary_only_those_above_the_majority_there_compete(write_run, read_blocks):
    for adversary, broken in (("identity", 0.7), ("flip_label", 0.6)):
        for strategy, scores in {
            "pooled": (broken, 0),
            "dro": (0.8, 0.2),
            "flea": (0.8, 0.1),
        }.items():
            write_run(*scores, strategy=strategy, adversary=adversary)
    assert bold(read_blocks(Table)["adversaries"])[-2:] == ["0.0", "10.0"]


def test_kept_sources_are_counted_against_the_truth(write_run, read_blocks):
    write_run()
    write_run(adversary="flip_label")
    fooled = {"names": ["0", "1", "2"], "kept": ["0", "2"], "corrupted": ["0"], "flagged": ["0"]}
    write_run(adversary="flip_label", seed=1, sources=fooled)
    rows = read_blocks(Table)["sources"].rows
    assert [row[1] for row in rows if len(row) > 1] == [
        "0.0",
        "25.0",
        "66.7",
        "75.0",
        "0.0",
        "25.0",
    ]


def test_long_names_and_many_adversaries_neither_overlap_nor_leave_the_figure(
    write_run, read_blocks
):
    for adversary in PAPER_ADVERSARIES:
        for number in range(7):
            write_run(
                adversary=adversary,
                settings={"defense": {"rule": f"a rather long rule, number {number}"}},
            )
    figure = drawn(read_blocks(Drawing)["adversaries"])
    texts = [*figure.legends[0].findobj(Text), *figure.axes[-1].get_xticklabels()]
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert len(boxes) == 18
    for box in boxes:
        assert box.count_overlaps(boxes) == 1
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)


def test_the_finding_compares_methods_at_the_same_swept_value(write_run, read_sections):
    gaps = {("flea", 1): 0.01, ("flea", 2): 0.3, ("pooled", 1): 0.2, ("pooled", 2): 0.1}
    for (strategy, weight), gap in gaps.items():
        write_run(0.8, gap, {"fairness": {"weight": weight}}, strategy=strategy)
    assert "1.0% against 20.0%" in " ".join(read_sections()[0].findings)


@pytest.fixture
def two_sweeps(write_run):
    """The baseline's leakage is lowest at its middle weight, and its gap at its last."""
    for key, strategy, points in (
        ("weight", "pcgrad", {1: (0.3, 0.99), 2: (0.2, 0.9), 3: (0.1, 0.95)}),
        ("strength", "erase", {0: (0.05, 0.8), 1: (0.04, 0.6)}),
    ):
        for value, (gap, worst) in points.items():
            leakage = {"worst": worst, "width": 8, "chance": 0.5}
            write_run(0.8, gap, {"learner": {key: value}}, strategy=strategy, leakage=leakage)


@pytest.mark.usefixtures("two_sweeps")
@pytest.mark.parametrize(
    ("baseline", "weight", "leakage"), [(None, 2, 90), ("pcgrad at weight=3", 3, 95)]
)
def test_the_finding_and_the_differences_share_the_best_or_the_named_baseline(
    read_sections, read_blocks, baseline, weight, leakage
):
    against = f"pcgrad at weight={weight}"
    assert f"60.0% against {leakage}.0% for {against}" in read_sections(baseline)[0].findings[0]
    table = read_blocks(Table, baseline)["differences"]
    assert table.title == f"Differences from {against}"
    assert table.rows[-1][-1] == f"\u2212{leakage - 60}.0"
    assert ("at the setting where its leakage is best" in table.note) == (not baseline)


@pytest.mark.usefixtures("two_sweeps")
def test_the_caption_says_which_method_has_which_setting(read_blocks):
    note = read_blocks(Drawing)["trade-off"].note
    assert "of pcgrad grow with weight: 1, 2 and 3." in note
    assert "of erase grow with strength: 0 and 1." in note


def test_a_single_swept_method_is_set_against_its_first_value(write_run, read_sections):
    for weight in (1, 2, 4):
        write_run(0.8, 0.2 / weight, {"fairness": {"weight": weight}})
    (finding,) = read_sections()[0].findings
    assert "weight=4 has the lowest parity gap: 5.0% against 20.0% for flea at weight=1" in finding


def test_a_method_with_missing_runs_is_not_bold_under_an_adversary_that_it_faced(
    write_run, read_blocks
):
    for strategy, adversary in product(("pooled", "flea"), ("identity", "flip_label")):
        write_run(0.7, strategy=strategy, adversary=adversary)
    write_run(0.99, 0.01, strategy="dro")
    assert set(bold(read_blocks(Table)["adversaries"])) == {"70.0", "10.0"}


def test_a_baseline_that_decides_nothing_is_passed_over_for_another_value(write_run, read_blocks):
    for weight, accuracy, gap in ((1, 0.8, 0.2), (2, 0.6, 0)):
        write_run(accuracy, gap, {"fairness": {"weight": weight}}, strategy="pooled")
    write_run()
    assert read_blocks(Table)["differences"].title == "Differences from pooled at weight=1"


def test_a_value_whose_run_failed_is_not_said_to_change_nothing(write_run, read_sections):
    for weight, status in ((1, "ok"), (2, "failed")):
        write_run(settings={"fairness": {"weight": weight}}, status=status)
    assert read_sections()[0].notices == []


def test_the_interval_of_fairness_is_that_of_the_gap_turned_round(write_run, read_blocks):
    test = {"accuracy": 0.8, "dp_gap": 0.1, "intervals": {"dp_gap": [0.05, 0.2]}}
    write_run(protocol="published", test=test)
    assert read_blocks(Table)["scores"].rows[0] == ["flea", "80.0", "90.0", "80.0 to 95.0"]


def test_methods_that_were_scored_on_different_rows_are_never_bold(write_run, read_blocks):
    write_run(0.7, strategy="pooled")
    write_run(test_dropped={"accuracy": 0.2})
    assert bold(read_blocks(Table)["scores"]) == []


@pytest.mark.parametrize(
    ("kept", "columns"), [(["1", "2"], ["flea"]), (["0", "1"], ["flea (linear)", "flea (mlp)"])]
)
def test_methods_share_a_column_only_if_they_kept_the_same_sources(
    write_run, read_blocks, kept, columns
):
    write_run()
    write_run(model="mlp", sources={"names": ["0", "1", "2"], "kept": kept, "corrupted": ["0"]})
    assert read_blocks(Table)["sources"].header[1:] == columns


def test_too_many_methods_for_clusters_get_a_row_each_with_their_worst_case(write_run, read_blocks):
    for rule, (adversary, accuracy) in product("abcdefghi", [("identity", 0.9), ("random", 0.7)]):
        write_run(accuracy, adversary=adversary, settings={"defense": {"rule": rule}})
    axes = drawn(read_blocks(Drawing)["scores"]).axes[0]
    rows = {label.get_position()[1]: label.get_text() for label in axes.get_yticklabels()}
    points = [marks.get_offsets()[0] for marks in axes.findobj(PathCollection)]
    assert [(rows[y], x) for x, y in points] == [(f"flea (rule={r})", 70) for r in "abcdefghi"]


def test_a_point_that_lacks_runs_is_hollow(write_run, read_blocks):
    for weight, seed in product((1, 2), (0, 1)):
        status = "failed" if (weight, seed) == (2, 1) else "ok"
        write_run(0.8, 0.2 / weight, {"fairness": {"weight": weight}}, seed=seed, status=status)
    (marks,) = drawn(read_blocks(Drawing)["by-weight"]).axes[0].findobj(PathCollection)
    assert [to_hex(fill) == "#ffffff" for fill in marks.get_facecolors()] == [False, True]


def test_values_that_span_decades_are_spaced_evenly_and_fill_the_axis(write_run, read_blocks):
    for weight in (0.03, 0.3, 3):
        write_run(0.8, 0.01 * weight, {"fairness": {"weight": weight}})
    axes = drawn(read_blocks(Drawing)["by-weight"]).axes[0]
    places = (axes.transData - axes.transAxes).transform(axes.lines[0].get_xydata())[:, 0]
    np.testing.assert_allclose(places, [0.05, 0.5, 0.95], atol=0.01)


def test_training_curves_are_means_in_which_a_short_run_keeps_its_last_value(
    write_run, read_blocks
):
    write_run(curves={"epoch": [1, 2], "accuracy": [0.5, 0.6], "cosine": [-0.2, -0.4]})
    write_run(seed=1, curves={"epoch": [1, 2, 3], "accuracy": [0.7, 0.8, 0.9], "cosine": [0] * 3})
    accuracy, cosine = drawn(read_blocks(Drawing)["training-by-epoch"]).axes
    np.testing.assert_allclose(accuracy.lines[0].get_xydata(), [[1, 60], [2, 70], [3, 75]])
    np.testing.assert_allclose(cosine.lines[0].get_ydata(), [-0.1, -0.2, -0.2])


def test_a_score_stands_above_its_adversary_in_the_methods_usual_colour(write_run, read_blocks):
    for adversary, accuracy in ("identity", 0.9), ("flip_label", 0.7):
        write_run(accuracy, adversary=adversary)
    accuracy, gap = drawn(read_blocks(Drawing)["adversaries"]).axes
    names = {label.get_position()[0]: label.get_text() for label in gap.get_xticklabels()}
    (marks,) = accuracy.findobj(PathCollection)
    assert {names[x]: y for x, y in marks.get_offsets()} == {"no attack": 90, "flip label": 70}
    assert to_hex(marks.get_edgecolor()) == "#0072b2"  # although flea is the only method here


def test_a_long_table_continues_in_a_float_that_repeats_its_heading():
    rows = [["Accuracy"], *([str(number), "80.0"] for number in range(40))]
    about = {"name": "long", "title": "Long", "subject": "", "note": "", "definitions": []}
    first, second = Table(**about, header=["Seed", "flea"], rows=rows).latex().split("\n\n")
    assert "Accuracy" in second and "tab:long-part-2" in second
    assert first.count("80.0") + second.count("80.0") == 40
