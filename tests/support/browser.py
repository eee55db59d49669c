"""Headless Chromium. A script error or a breach of the content security policy fails the test."""

import shutil

import pytest

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE).new_page()
        page.set_default_timeout(120_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
        yield page
        assert errors == []
