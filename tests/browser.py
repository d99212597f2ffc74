"""Headless Chromium that can reach loopback and nothing else."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")


@contextmanager
def open_page():
    """Yield a page, and the list of every address that it asks for."""
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page, asked = browser.new_page(viewport={"width": 1400, "height": 1000}), []
        page.set_default_timeout(90_000)
        page.on("request", lambda request: asked.append(request.url))
        yield page, asked
        browser.close()
