"""The guide to adding a method works as it stands, at a small size."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.pages import follow


def smaller(code):
    """One seed, two epochs and two values of each setting."""
    for large, small in ("0,1,2", "0"), ("epochs: 5", "epochs: 2"), (",0.3,", ","), (",0.5,", ","):
        code = code.replace(large, small)
    return code


@pytest.mark.slow
def test_the_guide_ends_in_a_paper():
    follow("docs/guides/new-method.md", smaller)

    paper = Path("paper")
    found = pd.read_csv(paper / "report/worst_case.csv").set_index("method")
    assert len(found) == 6 and found["complete"].all() and found["leakage_mean"].notna().all()
    assert found["gap_mean"]["Ours at weight=3"] < found["gap_mean"]["Ours at weight=0.03"]
    for name in re.findall(r"\\input\{(.*)\}", (paper / "paper.tex").read_text("utf-8")):
        assert (paper / f"{name}.tex").exists()
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
        _, log = (subprocess.check_output(command, cwd=paper) for _ in range(2))
        assert not re.search(rb"Overfull|too large|undefined", log)
