"""Renders the HTML pages in `templates/`. Each is one file, which runs no script and fetches nothing."""

import functools
from typing import Any

import jinja2
import mistune
from markupsafe import Markup

from tritonlab.course.records.marks import points_text
from tritonlab.widgets.kit import markup


@functools.cache
def _environment() -> jinja2.Environment:
    """Shared, so that a template is compiled once for a whole class."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tritonlab.course.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["points"] = points_text
    environment.filters["inline"] = lambda text: Markup(markup.inline(text))
    markdown = mistune.create_markdown(escape=True, hard_wrap=True, plugins=["table"])
    environment.filters["markdown"] = lambda text: Markup(markdown(text))
    environment.globals["stylesheet"] = Markup(markup.stylesheet())
    return environment


def render(template: str, **values: Any) -> str:
    page = _environment().get_template(f"{template}.html.j2").render(values)
    # A file name that is not UTF-8 leaves lone surrogates, which could not be written.
    return page.encode(errors="replace").decode()
