"""A browser's tab, with the few things that the tests do in it."""

from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode, urlsplit

_SETTLED = """() => document.querySelector('.card, .failure')
    && !document.querySelector('[aria-busy], .chart:not([data-drawn])')"""
_GO = """(address) => {
    history.pushState(null, '', address);
    dispatchEvent(new Event('popstate'));
}"""


class Tab:
    """Playwright's page, and more."""

    def __init__(self, page):
        self._page, self._loaded, self.faults = page, None, []
        page.set_default_timeout(60_000)
        local = "http://127.0.0.1:", "file:", "data:", "blob:"
        page.on("console", self._hear)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(local) or self.faults.append(sent.url))

    def __getattr__(self, name):
        return getattr(self._page, name)

    def _hear(self, said):
        # The browser's own note of an answer that is a 404, or of none, is no fault of the page's.
        if said.type in ("error", "warning") and "Failed to load resource" not in said.text:
            self.faults.append(said.text)

    def show(self, site, **place):
        """The view's text. A page is loaded only once, since that takes a second of CPU."""
        address = ("#" if site.startswith("file:") else "?") + urlencode(place)
        if self._loaded == site:
            self.evaluate(_GO, address)
        else:
            self.goto(site + address)
            self._loaded = site
        return self.settled()

    def settled(self, selector=".card, .failure"):
        self.wait_for_selector(selector)
        self.wait_for_function(_SETTLED)
        return self.inner_text("main")

    def follow(self, selector):
        self.click(selector)
        return self.settled()

    def poll(self):
        """As the page does every few seconds."""
        self.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def place(self):
        address = urlsplit(self.evaluate("location.href"))
        return dict(parse_qsl(address.fragment or address.query))

    def column(self, selector):
        return self.locator(f"tbody {selector}").all_inner_texts()

    def drawn(self, chart, expression):
        return self.locator(chart).first.evaluate(f"({{data, layout}}) => {expression}")

    def span(self):
        return [milliseconds(end) for end in self.drawn(".timeline", "layout.xaxis.range")]


def milliseconds(stamp):
    return round(datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp() * 1000)
