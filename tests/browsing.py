"""A real headless Chromium, which may reach nothing but loopback and local files."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from support import missing

GROUP = "<b>R&D</b>"
COMPLETION = (
    "a <i>fool</i><img src=x onerror='window.ran=1'><script>window.ran=1</script>${window.ran=1}{{7*7}}"
)
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        missing("playwright is not installed")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, _NAMES)), playwright.chromium.executable_path)
        if not Path(path).exists():
            missing("Chromium is not on PATH. Install it, or run: playwright install chromium")
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, _LOOPBACK_ONLY])
        yield browser
        browser.close()


@contextmanager
def new_page(browser):
    """On leaving, checks that the page asked no other host for anything, and that no script failed."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, hosts, errors = context.new_page(), set(), []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.on("pageerror", errors.append)
        yield page
        assert hosts <= {None, "127.0.0.1"}
        assert errors == []


def check_widths(page, name):
    """Nothing sticks out, wide or narrow. Set HARMBOUND_SCREENSHOTS to a folder to look for yourself."""
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=10_000)
        if folder := os.environ.get("HARMBOUND_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)


def check_inert(page):
    """The markup in GROUP and COMPLETION made no element, and ran nothing."""
    assert page.locator("b:text-is('R&D'), i:text('fool'), img[src=x]").count() == 0
    assert page.evaluate("window.ran") is None
