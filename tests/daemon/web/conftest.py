import shutil
from contextlib import ExitStack

import pytest

from gafcast.daemon.web.page import Page
from tests.daemon.web.rig import served
from tests.daemon.web.tabs import Tab

OFF_THE_NETWORK = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--disable-gpu"),
)


@pytest.fixture
def site():
    """Makes a page, and a client of it."""
    with ExitStack() as stack:

        def make(state=None, cap=100, peers=(), inventory=None, bound=None, status=None, **options):
            page = Page(state, cap, peers, inventory or {}, **options)
            return page, stack.enter_context(served(page, bound, status=status))

        yield make


@pytest.fixture(scope="module")
def shared_tab():
    """In headless Chromium, whose clock is not in UTC."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)
        yield Tab(browser.new_page(timezone_id="Asia/Tokyo"))


@pytest.fixture
def tab(shared_tab):
    """Fails the test on a console error, a dialog or a request that leaves this machine."""
    shared_tab.set_viewport_size({"width": 1200, "height": 900})
    shared_tab.emulate_media(color_scheme="light")
    shared_tab.faults.clear()
    yield shared_tab
    assert shared_tab.faults == []
