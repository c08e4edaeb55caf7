"""Writes settings.md from the options themselves: `python -m docs.settings`."""

from pathlib import Path

from gafcast.daemon.cli import COMMANDS
from gafcast.daemon.cli.options import help_of, options_of

PAGE = Path(__file__).with_suffix(".md")

INTRODUCTION = """\
# Settings

Every option is a flag, a `GAFCAST_*` variable and a key in the file that `--config FILE.toml` or
`GAFCAST_CONFIG` names. A flag beats a variable, which beats the file. One file serves all commands:
each takes the keys that it knows, and a key that none knows is an error. `GAFCAST_DEFAULTS` names a
second such file, which the first overrides; the container image keeps its defaults there.

| Flag | Variable | Config file |
|---|---|---|
| `--window 200` | `GAFCAST_WINDOW=200` | `window = 200` |
| `--value-field down --value-field up` | `GAFCAST_VALUE_FIELD=down,up` | `value_field = ["down", "up"]` |
| `--bad low --bad drop_rate=high` | `GAFCAST_BAD=low,drop_rate=high` | `bad = { "*" = "low", drop_rate = "high" }` |
| `--no-report` | `GAFCAST_NO_REPORT=1` | `no_report = true` |

A duration has its unit: `30s`, `3m`, `1h`, `7d`. A command exits with 0 when it is done, 2 when its
input or settings are wrong, and 1 for anything else.

## Options

| Option | Commands | Meaning |
|---|---|---|
"""  # noqa: E501


def page() -> str:
    users: dict[tuple[str, str], list[str]] = {}
    for command in COMMANDS:
        for name, field in options_of(command).items():
            if name != "files":
                users.setdefault((name.replace("_", "-"), help_of(field)), []).append(command)
    rows = []
    for (flag, text), commands in sorted(users.items()):
        meaning = text.replace("  [", " [").replace("|", "\\|").replace("*", "\\*")
        others = [command for command in COMMANDS if command not in commands]
        named = f"all but {', '.join(others)}" if len(others) < 3 else ", ".join(commands)
        rows.append(f"| `--{flag}` | {named if others else 'all'} | {meaning} |\n")
    return INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
