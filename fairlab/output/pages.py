"""Writes self-contained HTML pages, in which all text from users' files is escaped."""

import base64
from pathlib import Path
from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fairlab.output"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["png"] = lambda data: f"data:image/png;base64,{base64.b64encode(data).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Render a file of `templates/`, which extends `page.html`. `bytes | png` inlines an image."""
    path.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8")
