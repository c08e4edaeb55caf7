"""Runs the `gafcast` command inside the test's own process."""

from click.testing import CliRunner

from gafcast.daemon.cli import main


def gafcast(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result
