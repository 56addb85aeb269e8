"""The formats of a report. Each is a module whose `render(report)` yields text or bytes, imported when asked for."""

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from compliance_operator.core.report.model import Report

FORMATS = (
    "html",
    "json",
    "table",
    "csv",
    "junit",
    "sarif",
    "sarif-github",
    "oscal",
    "ckl",
    "cklb",
    "poam",
    "oscal-poam",
)
SHOW_DRIFT = ("html", "sarif")
SHOW_FRAMEWORKS = ("html", "json", "table", "csv")
LANGUAGES = ("en", "zh")


class UnfitFormat(Exception):
    """The format cannot express this report. It is raised before the first byte."""


def prepare(format_name: str) -> None:
    """Do now what `render` would have to do first. For HTML that takes as long as reading 1,000 nodes."""
    module = importlib.import_module(f"{__name__}.{format_name.replace('-', '_')}")
    if format_name == "html":
        module.compile_templates()


def render(report: "Report", format_name: str, language: str = "en") -> Iterator[bytes]:
    module = importlib.import_module(f"{__name__}.{format_name.replace('-', '_')}")
    chunks = module.render(report, language) if format_name == "html" else module.render(report)
    return (chunk.encode(errors="backslashreplace") if isinstance(chunk, str) else chunk for chunk in chunks)
