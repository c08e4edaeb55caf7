"""Remakes docs/images/ from the demo: `python docs/screenshot.py`. Needs `chromium` on PATH."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).with_name("images")
WIDTH = 1280
DRAWN = """() => document.querySelector('.chart')
    && !document.querySelector('[aria-busy], .chart:not([data-drawn])')"""


def shoot(tab: Page, name: str, down_to: str) -> None:
    last = tab.locator(down_to).first
    last.wait_for()
    tab.wait_for_function(DRAWN)
    box = last.bounding_box()
    height = box["y"] + box["height"] + tab.evaluate("scrollY") + 8
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": height}
    tab.screenshot(path=IMAGES / name, full_page=True, clip=clip)
    print(IMAGES / name)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("Install chromium first.")
    with TemporaryDirectory() as out, sync_playwright() as driver:
        demo = sys.executable, "-m", "gafcast.daemon", "demo", "--out", out
        subprocess.run(demo, check=True, stdout=subprocess.DEVNULL)
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        tab = browser.new_page(viewport={"width": WIDTH, "height": 900})
        tab.goto(Path(out, "report.html").as_uri())
        shoot(tab, "report.png", ".glance:nth-child(2)")
        tab.locator("tbody a").first.click()  # the widest critical problem
        tab.mouse.move(0, 0)
        tab.wait_for_selector(".chart.field")
        shoot(tab, "problem.png", ".explanation")


if __name__ == "__main__":
    main()
