"""Writes settings.md from the options themselves: `python -m docs.settings`."""

import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from gafcast.daemon.cli import COMMANDS
from gafcast.daemon.cli.options import help_of, options_of

PAGE = Path(__file__).with_suffix(".md")

INTRODUCTION = """\
# Settings

Every option is a flag, a `GAFCAST_*` variable, and a key in the TOML file that `--config` or
`GAFCAST_CONFIG` names. They take precedence in that order, over any file that `GAFCAST_DEFAULTS`
names. One file serves all commands, and a key that none knows is an error.

| Flag | Variable | Config file |
|---|---|---|
| `--value-field down --value-field up` | `GAFCAST_VALUE_FIELD=down,up` | `value_field = ["down", "up"]` |
| `--bad low --bad drop_rate=high` | `GAFCAST_BAD=low,drop_rate=high` | `bad = { "*" = "low", drop_rate = "high" }` |
| `--no-report` | `GAFCAST_NO_REPORT=1` | `no_report = true` |

A duration has its unit: `30s`, `3m`, `1h`, `7d`. A command exits with 0 when it is done, 2 when its
input or settings are wrong, and 1 for anything else. `gafcast COMMAND --help` lists all the options
of one command.
"""  # noqa: E501


def page() -> str:
    """A section for each set of commands that share options, the largest sets first."""
    takers: dict[str, list[str]] = {}
    for command in COMMANDS:
        for name, field in options_of(command).items():
            if name != "files":
                takers.setdefault(_entry(name, field), []).append(command)
    sections: dict[tuple[str, ...], list[str]] = {}
    for entry, commands in sorted(takers.items()):
        sections.setdefault(tuple(commands), []).append(entry)
    order = sorted(sections, key=lambda each: (-len(each), [*map(list(COMMANDS).index, each)]))
    return INTRODUCTION + "".join(
        f"\n## {_heading(commands)}\n\n{''.join(sections[commands])}" for commands in order
    )


def _entry(name: str, field: FieldInfo) -> str:
    usage = f"--{name.replace('_', '-')}"
    inner = () if get_origin(field.annotation) is dict else get_args(field.annotation)
    for annotation in (field.annotation, *inner):
        if get_origin(annotation) is Literal:
            usage += f" {'|'.join(get_args(annotation))}"
    meaning = help_of(field).replace("  [", " [").replace("*", "\\*")
    text = f"- `{usage}`: {meaning}"
    wrapped = textwrap.fill(
        text, 110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapped + "\n"


def _heading(commands: tuple[str, ...]) -> str:
    others = [command for command in COMMANDS if command not in commands]
    if len(others) >= 3:
        return ", ".join(commands)
    return f"Every command but {' and '.join(others)}" if others else "Every command"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
