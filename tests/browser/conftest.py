import pytest
from playwright.sync_api import expect

from tests.support.browsing import chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or if the page asks anything of another host."""
    context = browser.new_context(
        viewport={"width": 1366, "height": 768}, permissions=["clipboard-read", "clipboard-write"]
    )
    page, problems = context.new_page(), []
    page.set_default_timeout(30_000)
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
    yield page
    context.close()
    assert problems == []
