"""The one template environment. It escapes everything that it is given."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def _with_code(text: str) -> Markup:
    """Set what stands between backticks as code."""
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else part
        for place, part in enumerate(text.split("`"))
    )


TEMPLATES = Environment(
    loader=PackageLoader("judgesvc.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["with_code"] = _with_code
