"""A sweep that is repeated in a folder which an earlier release wrote."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from fairlab.report.sweep_report import write_report
from fairlab.store.cells import read_cells

RELEASED = Path(__file__).parents[1] / "released"
# The last setting stands for those that a later release adds.
TABLES = ["dataset=toy_table", "dataset.rows=600", "+added=null"]


def files(root):
    return {
        path.relative_to(root): path.read_bytes() for path in root.glob("toy*/*") if path.is_file()
    }


@pytest.mark.parametrize("stored", [RELEASED / f"format-{number}/sweep" for number in (1, 2)])
def test_its_cells_stay_untouched_and_are_reported_apart_from_the_new(sweep, root, capsys, stored):
    shutil.copytree(stored, root)
    repeated = "strategy=pooled,flea", "adversary=flip_label", "seed=0,2"
    assert sweep(*repeated, base=TABLES) == 0
    assert files(root).items() > files(stored).items()
    assert len(read_cells(root)) == len(read_cells(stored)) + 4
    assert sweep(*repeated, base=TABLES) == 0
    assert "4 cells, 0 to run" in capsys.readouterr().out

    write_report(root, root)
    runs = pd.read_csv(root / "results.csv")
    is_old = runs.folder.isin([path.name for path in stored.iterdir()])
    assert list(runs.status[is_old].sort_values()) == sorted(c.status for c in read_cells(stored))
    assert (runs.status[~is_old] == "ok").all()
    assert (is_old.groupby([runs.study, runs.method]).nunique() == 1).all()
