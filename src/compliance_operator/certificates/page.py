"""`certificates show` as one HTML file, in the style of the scan reports. It has no script and needs no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from compliance_operator.certificates.views import TARGET_HEADINGS, Details
from compliance_operator.core.model import timestamp
from compliance_operator.core.report.formats.html import TEMPLATES
from compliance_operator.core.report.text import printable


def html_page(details: Details) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable, timestamp=timestamp)
    style = Markup((TEMPLATES / "report.css").read_text(encoding="utf-8"))
    return environment.get_template("page.html.j2").render(details=details, headings=TARGET_HEADINGS, style=style)
