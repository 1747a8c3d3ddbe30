import json
import os
import random

import pytest

from fairlab.errors import InputError
from fairlab.report.naming import label
from fairlab.report.runs import renamed
from fairlab.store.cells import read_cell


def names(runs, part="method"):
    return list(map(str, runs[part]))


def test_a_swept_number_is_an_axis_of_one_family(write_run, read_runs):
    for weight in (10, 2):
        write_run(settings={"fairness": {"weight": weight}, "learner": {"weight": weight}})
    assert names(read_runs()) == ["flea at weight=2", "flea at weight=10"]
    assert {method.family for method in read_runs().method} == {"flea"}


def test_two_sweeps_of_one_method_and_its_default_are_three_families(write_run, read_runs):
    for weight, gap in ((1, None), (2, None), (None, 0.1), (None, 0.2), (None, None)):
        write_run(settings={"fairness": {"weight": weight, "max_gap": gap}})
    families = {method.family for method in read_runs().method}
    assert families == {"flea by weight", "flea by max_gap", "flea (default)"}


def test_an_ablation_is_named_for_what_it_keeps(write_run, read_runs):
    for scores in (["discrepancy", "disparity", "disbalance"], ["disparity"]):
        write_run(settings={"defense": {"scores": scores}})
    assert names(read_runs()) == ["flea", "flea (disparity)"]


def test_unlike_settings_never_share_a_label():
    choose = random.Random(0).choice
    keys = "fairness.weight", "learner.weight", "run.model", "run.weighting", "defense.scores"
    values = 1, 2, 1 + 1e-14, "1", "a", "default", ("a",), ("a", "b"), "a+b", False, None
    for _ in range(300):
        variants = [{k: v for k in keys if (v := choose(values)) is not None} for _ in range(4)]
        distinct = {tuple(variant.items()) for variant in variants}
        assert len(set(label(["m"] * 4, variants))) == len(distinct)


def test_recipes_with_different_settings_share_a_study(write_run, read_runs):
    write_run(settings={"optimizer": {"lr": 1}})
    write_run(strategy="dro", settings={"optimizer": {"lr": 2}})
    assert names(read_runs(), "study") == ["toy", "toy"]
    assert names(read_runs()) == ["dro", "flea"]


def test_methods_that_faced_different_threats_are_not_compared(write_run, read_runs):
    write_run(settings={"sources": {"corrupted": 1}})
    write_run(strategy="pooled", settings={"sources": {"corrupted": 2}})
    assert names(read_runs(), "study") == [f"toy at corrupted={n}" for n in (1, 2)]


def test_an_overridden_recipe_loses_its_name(write_run, read_runs):
    write_run(strategy="pcgrad", defense="flea", learner="plain")
    write_run(strategy="pcgrad", learner="plain")
    write_run(strategy="pcgrad", learner="mine")
    assert names(read_runs()) == ["pooled + plain", "flea + plain", "mine"]


def test_settings_without_a_say_split_nothing(write_run, read_runs):
    for seed in (0, 1):
        idle = {"logger": {"name": seed}, "objective": f"val/{seed}"}
        moved = {"_target_": f"fairlab.place{seed}.Linear"}
        write_run(seed=seed, settings={"dataset": {"seed": seed}, "model": moved, **idle})
    assert len(read_runs().drop_duplicates(["study", "method"])) == 1


def test_a_callback_that_stops_early_makes_another_method(write_run, read_runs):
    write_run()
    write_run(settings={"callbacks": {"stop": {"_target_": "lightning.EarlyStopping", "wait": 3}}})
    assert names(read_runs()) == ["flea", "flea (EarlyStopping)"]


def test_a_repeated_run_counts_once_and_the_newest_stands(write_run, read_studies):
    write_run(accuracy=0.5)
    os.utime(write_run(accuracy=0.9) / "result.json", (1, 1))
    write_run(status="failed", error="boom")
    assert list(read_studies()[0].runs.accuracy) == [50]


def test_a_damaged_result_is_a_missing_cell(write_run):
    folder = write_run()
    (folder / "result.json").write_text('{"status": "o')
    assert read_cell(folder).status == "missing"


def test_runs_on_a_file_that_changed_are_not_averaged(write_run, read_runs):
    for seed, digest in enumerate(["aaaaaaaa", "bbbbbbbb"]):
        folder = write_run(seed=seed, sections={"dataset": {"digest": digest}})
        os.utime(folder / "result.json", (seed + 1, seed + 1))
    write_run(seed=2, status="failed", error="boom")
    assert names(read_runs(), "study") == ["toy (data=aaaaaa)", *["toy (data=bbbbbb)"] * 2]


def test_runs_of_another_release_are_a_study_of_their_own(write_run, read_runs):
    write_run(versions={"fairlab": "0.1.0"})
    write_run(versions={"fairlab": "0.2.0"}, settings={"dataset": {"group": "sex"}})
    assert names(read_runs(), "study") == ["toy (0.1.0)", "toy (0.2.0)"]


def test_runs_of_other_code_with_the_same_version_are_never_seeds_of_one_method(
    write_run, read_runs, read_sections
):
    for seed, code in enumerate(["bbbbbbbb", "aaaaaaaa"]):
        folder = write_run(seed=seed, versions={"fairlab": "1", "code": code})
        os.utime(folder / "result.json", (seed + 1, seed + 1))
    write_run(seed=2, status="failed", error="boom")
    assert names(read_runs()) == [*["flea (code=aaaaaa)"] * 2, "flea (code=bbbbbb)"]
    assert "The newest has code=aaaaaa." in read_sections()[0].notices[0]


def test_an_unfinished_cell_belongs_to_the_version_that_planned_it(write_run, read_runs):
    for release in ("0.2.0", "0.3.0"):
        folder = write_run(versions={"fairlab": release})
        os.utime(folder / "result.json", (1, int(release[2])))
    folder = write_run(seed=1, status="failed", error="boom")
    settings = json.loads((folder / "result.json").read_text())["settings"]
    (folder / "cell.json").write_text(json.dumps({"settings": settings, "version": "0.2.0"}))
    assert names(read_runs(), "study") == ["toy (0.2.0)", "toy (0.2.0)", "toy (0.3.0)"]


def test_monotone_inputs_are_one_setting_and_no_axis(write_run, read_runs):
    for monotone in ({}, {"age": 1}, {"debt": 1, "age": -1}):
        write_run(settings={"fairness": {"monotone": monotone}, "learner": {"monotone": monotone}})
    assert names(read_runs()) == [
        "flea",
        "flea (monotone={age: -1, debt: 1})",
        "flea (monotone={age: 1})",
    ]


def test_users_rename_methods_and_datasets_but_cannot_merge_them(write_run, read_runs):
    write_run(strategy="pooled")
    for model in ("linear", "mlp"):
        write_run(model=model)
    runs = renamed(read_runs(), {"flea": "FLEA", "flea (mlp)": "Deep", "toy": "Toy"})
    assert (names(runs), names(runs, "study")[0]) == (["pooled", "FLEA (linear)", "Deep"], "Toy")
    with pytest.raises(InputError, match="Did you mean 'pooled'"):
        renamed(read_runs(), {"poled": "Pooled"})
    with pytest.raises(InputError, match="same name"):
        renamed(read_runs(), {"flea (mlp)": "pooled"})
