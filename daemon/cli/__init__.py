"""The `gafcast` command. Nothing heavy is imported until a command runs."""

import sys
from importlib import import_module
from io import TextIOWrapper

import click

from gafcast.daemon.process.memory import collect_seldom, keep_freed_memory, keep_polars_memory

# Each has `main` in `commands/NAME.py` and `NameSettings` in `settings/NAME.py`.
COMMANDS = {
    "run": "Forecast and explain a live Kafka feed.",
    "replay": "Run the same engine over recorded traces.",
    "demo": "Run a simulated fleet with incidents.",
    "feed": "Publish a trace to Kafka.",
    "check": "Test the settings, broker and topic.",
    "explain": "Explain the forecast for one time.",
    "train": "Train a network on traces.",
    "evaluate": "Score models beside the baselines.",
    "stress": "Measure models under perturbed input.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        from gafcast.daemon.cli.options import build_command

        return build_command(
            cmd_name,
            COMMANDS,
            lambda settings: import_module(f"gafcast.daemon.cli.commands.{cmd_name}").main(
                settings
            ),
        )


@click.group("gafcast", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gafcast")
def main() -> None:
    """Streaming forecasts and explanations for mobile networks."""
    collect_seldom()
    keep_polars_memory()
    if click.get_current_context().invoked_subcommand == "replay":
        keep_freed_memory()
    if isinstance(sys.stdout, TextIOWrapper):  # a station's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
