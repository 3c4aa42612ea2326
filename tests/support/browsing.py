"""Chromium on the app's page."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.studies import PASSWORD


@contextmanager
def chromium():
    """The one named in CHROMIUM, or else one on the PATH, or else Playwright's own.

    The headless shell takes half of the processor time that the whole browser does.
    """
    names = (os.environ.get("CHROMIUM", ""), "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking", "--disable-gpu"]
        )


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=4)
    page.mouse.up(button=button)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def accept_all_and_sign(page):
    """Through the dialog that lists what is undecided."""
    page.keyboard.press("Shift+N")
    page.get_by_role("button", name="Accept these and sign").click()


def drop(page, files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="+ Add images").first.click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])
    page.get_by_text("Done:").wait_for()


def open_case(item):
    """Keys are ignored while a case opens, and nothing shows when the open one has opened again."""
    if item.get_attribute("aria-current") != "true":
        item.click()
    expect(item).to_have_attribute("aria-current", "true")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def fill(page, **fields):
    for label, text in fields.items():
        page.get_by_role("dialog").get_by_label(label).first.fill(str(text))


def shoot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def join(page, link, name=None):
    page.goto(link)
    fill(page, **({"Name": name} if name else {}), **{"New password": PASSWORD, "again": PASSWORD})
    shoot(page, "join")
    click(page, "Save and sign in")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
