import itertools
import json

import pytest

from fairlab.report import runs
from fairlab.report.sections import arrange
from fairlab.report.studies import find_studies
from fairlab.store.cells import read_cells

RUN = {
    **{"strategy": "flea", "defense": "flea", "learner": "regularized", "model": "linear"},
    **{"adversary": "identity", "dataset": "toy", "protocol": "default", "seed": 0},
}
RECIPES = {
    **{name: {"defense": name} for name in ("oracle", "consensus")},
    **{name: {"defense": "none", "learner": name} for name in ("pcgrad", "erase", "dro")},
    "pooled": {"defense": "none"},
}
GROUPS = {"a": {"count": 30, "base_rate": 0.7}, "b": {"count": 70, "base_rate": 0.3}}


@pytest.fixture
def write_run(tmp_path):
    """Writes a result.json. Names go to `run`, `settings` is merged in, the rest are sections."""
    numbers = itertools.count()

    def write(accuracy=0.8, gap=0.1, settings=None, sections=None, **changes):
        if changes.get("strategy") in RECIPES:
            changes = RECIPES[changes["strategy"]] | changes
        run = {key: changes.pop(key, default) for key, default in RUN.items()}
        test = {"accuracy": accuracy, "dp_gap": gap, "majority_accuracy": 0.6, "groups": GROUPS}
        test |= {"eo_gap": gap and 3 * gap}
        result = {
            **{"status": "ok", "error": None, "run": run, "test": test, "leakage": None},
            "settings": {"run": run, "seed": run["seed"], **(settings or {})},
            "sources": {"names": ["0", "1", "2"], "kept": ["1", "2"], "corrupted": ["0"]},
            **changes,
            **(sections or {}),
        }
        folder = tmp_path / f"run{next(numbers)}"
        folder.mkdir()
        (folder / "result.json").write_text(json.dumps(result))
        return folder

    return write


@pytest.fixture
def read_runs(tmp_path):
    return lambda: runs.read_runs(read_cells(tmp_path), tmp_path)


@pytest.fixture
def read_studies(read_runs):
    return lambda baseline=None: find_studies(read_runs(), baseline)


@pytest.fixture
def read_sections(read_studies):
    return lambda baseline=None: arrange(read_studies(baseline))


@pytest.fixture
def read_blocks(read_sections):
    """The first block of a kind under each name. Nothing is drawn until a test asks for it."""

    def read(kind, baseline=None):
        blocks = [block for section in read_sections(baseline) for block in section.blocks]
        return {block.name: block for block in blocks[::-1] if isinstance(block, kind)}

    return read
