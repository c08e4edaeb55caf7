import re

import pytest

from docs import settings
from tests.commands import gafcast
from tests.manual import README, ROOT, blocks, readme_commands

PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_readmes_examples_run_after_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gafcast("demo")
    commands = readme_commands()
    del commands["feed"], commands["run"]  # the stream's tests have the broker for these
    printed = {name: gafcast(*arguments).stdout for name, arguments in commands.items()}
    assert (tmp_path / "results/report.html").exists()
    assert "SHAP values: exact" in printed["explain"]
    assert "dlinear" in printed["evaluate"]

    for block in (*blocks(README, "python"), *blocks(ROOT / "docs/python.md", "python")):
        exec(block, {})
    assert "Outage at SIM-0001" in capsys.readouterr().out


def test_the_settings_page_is_up_to_date():
    assert settings.PAGE.read_text("utf-8") == settings.page(), "run python -m docs.settings"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page.parent != ROOT / "docs" or f"docs/{page.name}" in README.read_text("utf-8")
