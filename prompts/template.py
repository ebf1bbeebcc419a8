"""Fills the Markdown templates that sit beside this file."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("prompts", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def load() -> None:
    """Reads every template, so that `fill` never touches a file. Blocks."""
    for name in _environment().list_templates(extensions=["md"]):
        _environment().get_template(name)


def fill(template: str, /, **values: object) -> str:
    return _environment().get_template(f"{template}.md").render(values).strip()
