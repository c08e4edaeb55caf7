import shutil
from contextlib import ExitStack

import pytest

from gafcast.daemon.web.page import Page
from tests.daemon.web.rig import served


@pytest.fixture
def site():
    """Makes a page, and a client of it."""
    with ExitStack() as stack:

        def make(state=None, cap=100, peers=(), inventory=None, bound=None, **options):
            page = Page(state, cap, peers, inventory or {}, **options)
            return page, stack.enter_context(served(page, bound))

        yield make


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """Fails the test on a console error, a dialog or a request that leaves this machine."""
    context = browser.new_context(timezone_id="Asia/Tokyo", viewport={"width": 1200, "height": 900})
    context.set_default_timeout(60_000)
    page, faults = context.new_page(), []
    local = "http://127.0.0.1:", "file:", "data:", "blob:"
    page.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
    page.faults = faults
    yield page
    context.close()
    assert faults == []
