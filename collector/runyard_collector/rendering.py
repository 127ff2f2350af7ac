"""A report as a JSON, Markdown or HTML document."""

import re
from functools import cache
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from runyard_collector import formatting
from runyard_collector.notes import warnings
from runyard_collector.report import Report

# An underscore inside a word is plain text. The last alternatives are what GitHub would turn into links.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render(report: Report, format: Literal["json", "md", "html"]) -> str:
    if format == "json":
        return report.model_dump_json(indent=2) + "\n"
    template = _environment(format).get_template(f"report.{format}.jinja")
    banners = warnings(report)
    return template.render(
        report=report,
        show=formatting,
        banners=banners,
        notes=[note for note in report.notes if note not in banners],
        scoreboard=report.scoreboard if any(cell.score is not None for cell in report.scoreboard) else [],
    )


@cache
def _environment(format: str) -> Environment:
    """Every value is escaped on its way out, so that a template cannot forget to."""
    return Environment(
        loader=PackageLoader("runyard_collector"),
        autoescape=format == "html",
        finalize=_html_text if format == "html" else _markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _html_text(value: object) -> str:
    return formatting.printable(str(value))


def _markdown_text(value: object) -> str:
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", formatting.printable(str(value)))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
