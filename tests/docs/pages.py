"""Reads the documentation, and follows a page as its reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, *languages):
    """The code blocks in those languages, as (language, code)."""
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", read(page))
    return [(language, code) for language, code in found if language in languages]


def run_python(page):
    """Run the Python blocks in one namespace, and return it."""
    names = {"__name__": "example"}
    for _, code in blocks(page, "python"):
        exec(code, names)
    return names


def run_shell(script):
    """Run commands with this interpreter as `python`, and return what they print."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def follow(page, edit=lambda code: code):
    """Go through a page in the current folder, and return what each shell block printed.

    A block that opens with a comment of a file's name is saved under that name.
    """
    names, printed = {"__name__": "example"}, []
    for language, code in blocks(page, "sh", "python", "yaml", "latex"):
        if file := re.match(r"(?:# @package .*\n)?[#%] (\S+\.(?:py|yaml|tex))\n", code):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(edit(code), "utf-8")
        elif language == "sh":
            printed.append(run_shell(edit(code)))
        else:
            exec(edit(code), names)
    return printed
