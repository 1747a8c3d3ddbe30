"""Ragged sweeps of every shape, with failures and undefined scores, can be reported."""

import itertools
import random

import matplotlib
import pytest

from fairlab.report import csv_files
from fairlab.report.blocks import Table
from fairlab.report.plotting import STYLE
from fairlab.report.sections import arrange

AXES = {
    "strategy": ["pooled", "flea", "oracle", "pcgrad", "erase"],
    "adversary": ["identity", "flip_label", "ours"],
    "dataset": ["one", "two"],
    "protocol": ["default", "published"],
    "seed": [0, 1, 2],
    "fairness.weight": [0, 1, 30, None],
    "fairness.constraint": ["demographic_parity", "equalized_odds"],
    "sources.count": [3, 5],
    "adversary.strength": [0.5, 1],
}
DRAWN = 3  # sweeps whose figures are made too
WIDTHS = {"pcgrad": 64, "erase": 8, "flea": 1}


def write_sweep(write_run, rng):
    swept = rng.sample(list(AXES), 4)
    values = [rng.sample(options, 2 if key in swept else 1) for key, options in AXES.items()]
    cells, failing = list(itertools.product(*values)), rng.choice([0, 0.3, 0.9])
    for cell in rng.sample(cells, rng.choice([16, 12, 5])):
        names, settings = {}, {}
        for key, value in zip(AXES, cell, strict=True):
            section, dot, name = key.partition(".")
            (settings.setdefault(section, {}) if dot else names)[name or key] = value
        if width := WIDTHS.get(names["strategy"]):
            worst = rng.choice([0.55, 0.8, None])
            names["leakage"] = {
                "worst": worst,
                "validation_worst": worst,
                "width": width,
                "chance": 0.5,
            }
            names["validation"] = {"accuracy": 0.7, "majority_accuracy": 0.6}
            names["curves"] = {"epoch": [1, 2], "accuracy": [0.6, 0.7], "adversary": [None, 0.6]}
        status = "failed" if rng.random() < failing else "ok"
        write_run(rng.random(), rng.choice([0, 0.1, 0.3, None]), settings, status=status, **names)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_no_undefined_score_is_printed_as_a_number(write_run, read_studies, seed):
    write_sweep(write_run, random.Random(seed))
    studies = read_studies()
    assert len(csv_files.worst_cases(studies)) >= len(studies)
    texts = []
    for section in arrange(studies):
        texts += [*section.findings, *(block.legend() for block in section.blocks)]
        for block in section.blocks:
            if isinstance(block, Table):
                assert {len(row) for row in block.rows} <= {1, len(block.header)}
                texts += [block.latex(), block.markdown()]
            elif seed < DRAWN:
                with matplotlib.rc_context(STYLE):
                    assert block.draw().axes
    assert not [text for text in texts if "nan" in text or "None" in text]
