"""Writes the reference pages from the code. Run it with `make reference`."""

from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from typing import Any

import typer

from bot.cli.main import build
from bot.settings import Settings
from bot.slack.manifest import SCOPES

NOTICE = "<!-- Generated from the code by `make reference`. -->"


def settings_page() -> str:
    rows = [
        f"| `{name.upper()}` | {field.description} | {_default(field)} |"
        for name, field in Settings.model_fields.items()
    ]
    return _page(
        "Settings",
        "Casekeep reads the environment, and then `.env` in the current folder. "
        "An empty value counts as unset.",
        "\n".join(["| Name | Meaning | Default |", "|---|---|---|", *rows]),
    )


def scopes_page() -> str:
    rows = [f"| `{scope}` | {reason} |" for scope, reason in SCOPES.items()]
    return _page(
        "Slack scopes",
        "The manifest asks for these and no others. The bot reads a channel only after someone "
        "invites it. The app-level token for Socket Mode needs `connections:write`.",
        "\n".join(["| Scope | Why |", "|---|---|", *rows]),
    )


def commands_page() -> str:
    return _page(
        "Command line",
        "Results go to standard output, and logs and progress to standard error. The exit code is "
        "0, 1 for a failure, or 2 for wrong usage. Commands create the store on first use, and "
        "need a Slack token or an Anthropic key only if they call that service. The command line "
        "is the operator's: it sees every customer, DMs and staff notes included.",
        "`casekeep --version` prints the installed version.",
        *_commands("casekeep", typer.main.get_command(build())),
    )


def _commands(path: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from _commands(f"{path} {name}", each)
        return
    shown = [each for each in command.params if not getattr(each, "hidden", False)]
    rows = [f"| `{_usage(each)}` | {_meaning(each)} |" for each in shown]
    yield f"## {path}"
    yield "\n\n".join(" ".join(part.split()) for part in command.help.split("\n\n"))
    if rows:
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


def _usage(parameter: Any) -> str:
    kind = parameter.type_descriptor.annotation
    choices = "\\|".join(kind) if isinstance(kind, EnumType) else ""
    value = parameter.metavar or choices or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return value if parameter.required else f"[{value}]"
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {value}"


def _meaning(parameter: Any) -> str:
    meaning = (parameter.help or "").replace("|", "\\|")
    if parameter.required and parameter.param_type_name == "option":
        return f"{meaning} Required."
    has_default = parameter.default and not getattr(parameter, "is_flag", False)
    return f"{meaning} Default: `{parameter.default}`." if has_default else meaning


def _default(field: Any) -> str:
    if field.default_factory or field.default in (None, ()):
        return ""
    value = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _page(title: str, *parts: str) -> str:
    return "\n\n".join([NOTICE, f"# {title}", *parts]) + "\n"


PAGES = {"settings.md": settings_page, "scopes.md": scopes_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), "utf-8")
