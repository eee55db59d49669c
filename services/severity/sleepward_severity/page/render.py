"""The templates, with their filters. Every page carries its own style and script, so it works offline and as a file."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

_UNKNOWN = "–"


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def content_security_policy() -> str:
    """Nothing runs or loads but the page's own style and script, whatever text a file or a user supplied."""
    style, script = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in _assets())
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:;"
        " connect-src 'self'; form-action 'self'; base-uri 'none'"
    )


def _number(value: float | None, digits: int = 0) -> str:
    return _UNKNOWN if value is None else f"{value:z.{digits}f}"


def _percent(fraction: float | None, digits: int = 0) -> str:
    return _UNKNOWN if fraction is None else f"{fraction:z.{digits}%}"


def _elapsed(time_s: float | None) -> str:
    if time_s is None:
        return _UNKNOWN
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


@cache
def _assets() -> tuple[str, str]:
    def read(*names: str) -> str:
        return "\n".join((files(__package__) / "static" / name).read_text("utf-8") for name in names)

    return read("vendor/uPlot.min.css", "page.css"), read("vendor/uPlot.iife.min.js", "charts.js", "refresh.js")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sleepward_severity.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = _assets()
    environment.globals.update(style=Markup(style), script=Markup(script), policy=content_security_policy())
    environment.filters.update(
        number=_number, percent=_percent, elapsed=_elapsed, json=lambda value: msgspec.json.encode(value).decode()
    )
    return environment
