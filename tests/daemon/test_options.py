import subprocess
import sys

import pytest

from gafcast.daemon.cli import COMMANDS
from gafcast.daemon.cli.commands import replay
from tests.commands import gafcast


@pytest.fixture
def settings_of(monkeypatch, tmp_path):
    """The settings that `replay` would run with."""

    def parse(*flags, config="", **variables):
        seen = []
        monkeypatch.setattr(replay, "main", seen.append)
        (tmp_path / "gafcast.toml").write_text(f'out = "results"\n{config}')
        gafcast("replay", "--config", tmp_path / "gafcast.toml", *flags, env=variables)
        return seen[0]

    return parse


def test_a_flag_beats_a_variable_which_beats_the_config_file(settings_of):
    assert settings_of().window == 300
    assert settings_of(config="window = 10").window == 10
    assert settings_of(config="window = 10", GAFCAST_WINDOW="20").window == 20
    assert settings_of("--window", 30, config="window = 10", GAFCAST_WINDOW="20").window == 30


def test_switches_and_repeated_options_work_from_every_source(settings_of):
    fields = ("DL Traffic (MB)", "up")
    for settings in (
        settings_of("--value-field", fields[0], "--value-field", fields[1], "--no-report"),
        settings_of(config=f"value-field = {list(fields)}\nno-report = true"),
        settings_of(GAFCAST_VALUE_FIELD=",".join(fields), GAFCAST_NO_REPORT="1"),
    ):
        assert (settings.value_field, settings.no_report) == (fields, True)


def test_the_bad_direction_is_set_for_all_or_by_kpi(settings_of):
    for settings in (
        settings_of("--bad", "low", "--bad", "drop_rate=high"),
        settings_of(config='[bad]\n"*" = "low"\ndrop_rate = "high"'),
    ):
        assert [settings.bad_direction(kpi) for kpi in ("down", "drop_rate")] == ["low", "high"]


def test_one_config_file_serves_every_command(settings_of):
    assert (
        settings_of(config='topic = "cells"\nepochs = 3\nfrom = 2026-01-01').since == "2026-01-01"
    )


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ("windw = 3", [], "'windw' is not an option. Did you mean 'window'?"),
        ("window = ", [], "not a UTF-8 TOML file"),
        ("", ["--window", "2"], "--window: Input should be greater than or equal to 8"),
        ("", ["--step", "3"], "--step: expected a duration with its unit"),
        ("", ["--bad", "up"], "--bad: Input should be 'low', 'high' or 'both'"),
        ("", ["--quantiles", "0.5,1"], "--quantiles: Input should be less than 1"),
        ("", ["--quantiles", "median"], "--quantiles"),
        ("", ["--model", "nothing.safetensors"], "nothing.safetensors"),
    ],
)
def test_wrong_settings_exit_2_with_one_message(tmp_path, config, flags, message):
    (tmp_path / "c.toml").write_text(config)
    arguments = "t.csv", "--out", tmp_path / "out", "--config", tmp_path / "c.toml", *flags
    assert message in gafcast("replay", *arguments, status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_has_help(command):
    assert " None" not in gafcast(command, "--help").stdout


def test_help_asks_for_files_only_where_a_command_reads_them():
    assert "Each FILE is a trace" in gafcast("replay", "--help").stdout
    assert "FILE..." not in gafcast("run", "--help").stdout


def test_a_missing_option_is_named():
    assert "--out: this option is required" in gafcast("replay", "t.csv", status=2).stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gafcast.daemon", "run", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pydantic" in imports
    assert not any(f" {heavy}\n" in imports for heavy in ("numba", "numpy", "polars", "torch"))


def test_a_file_given_to_run_without_history_is_refused():
    result = gafcast(
        "run", "a.csv", "--kafka", "127.0.0.1:1", "--topic", "t", "--state", "s", status=2
    )
    assert "put --history before it" in result.output
