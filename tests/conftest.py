import shutil
from functools import cache
from pathlib import Path

import pytest

from prism_core.settings_file import load_settings

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def shared_data():
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def planner_for():
    """planner_for("ball", "limits.jerk=2"): made once for each set of assignments, since each takes seconds."""
    from prism_planner import Planner

    return cache(lambda task, *assignments: Planner(task, load_settings([], assignments)))


@pytest.fixture
def open_page():
    """Opens a URL in headless Chromium. The page's `elsewhere` lists what it asked of other hosts, and was refused."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]

    def open_page(url):
        page = browser.new_page(viewport={"width": 1100, "height": 750})
        page.elsewhere = []
        page.set_default_timeout(180_000)
        page.route(
            lambda asked: not asked.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")),
            lambda route: (page.elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(url)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*quiet, "--enable-unsafe-swiftshader"])
        yield open_page
        browser.close()


@pytest.fixture
def load(tmp_path):
    """load(text, ..., assignments=[...]): settings from files with these contents."""

    def load(*contents, assignments=()):
        paths = [tmp_path / f"{number}.yaml" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(paths, assignments)

    return load
