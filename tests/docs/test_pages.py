"""What holds for every page: its links lead somewhere, and its commands are accepted."""

import re
import shlex

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from fairlab.run.checks import check
from fairlab.train import compose
from tests.docs.pages import PAGES, ROOT, blocks, read

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", read(page))


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def first_cell(arguments):
    """The overrides of a sweep's first run. A glob or an interval is left at its default."""
    settings = [a for a in arguments if not a.startswith(("-m", "hydra/", "hydra.sweeper."))]
    for override in OverridesParser.create().parse_overrides(settings):
        if not override.is_sweep_override():
            yield override.input_line
        elif override.is_choice_sweep() and "glob(" not in override.input_line:
            yield f"{override.get_key_element()}={next(override.sweep_string_iterator())}"


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


@each_page
def test_training_commands_are_accepted(page):
    script = "".join(code for _, code in blocks(page, "sh")).replace("\\\n", "")
    for line in re.findall(r"(?m)^python -m fairlab.train (?!--)(.*)", script):
        check(compose(*first_cell(shlex.split(line, comments=True))))


def test_the_readme_lists_every_page_and_every_figure_is_shown():
    assert set(ROOT.glob("docs/**/*.md")) <= {target for target, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/figures/*")) <= {target for p in PAGES for target, _ in links(p)}


def test_the_pages_that_config_files_name_exist():
    comments = "".join(map(read, ROOT.glob("conf/**/*.yaml")))
    assert [p for p in re.findall(r"docs/\S+\.md", comments) if not (ROOT / p).exists()] == []
