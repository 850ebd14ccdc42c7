import pytest
from playwright.async_api import async_playwright, expect

from tests.console.helpers import config_for
from tests.support.needs import program
from tests.support.running import PATIENCE_S, running


@pytest.fixture
async def server(container, tmp_path):
    async with running(config_for(container), tmp_path) as server:
        yield server


@pytest.fixture
async def browse(server):
    """`await browse(token)` is a signed-in page. A script error or a CSP report fails the test."""
    chromium, complaints = program("chromium"), []
    expect.set_options(timeout=PATIENCE_S * 1000)

    def note(message):
        if "Content Security Policy" in message.text:
            complaints.append(message.text)

    async def open_page(token, **options):
        context = await browser.new_context(base_url=server.console_url, **options)
        context.set_default_timeout(PATIENCE_S * 1000)
        context.on("weberror", lambda failure: complaints.append(failure.error))
        context.on("console", note)
        page = await context.new_page()
        await page.goto("/")
        await page.get_by_label("Personal token").fill(token)
        await page.keyboard.press("Enter")
        await page.wait_for_selector(".who")
        await page.wait_for_load_state()
        return page

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield open_page
        await browser.close()
    assert complaints == []
