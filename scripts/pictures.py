"""Makes the tutorial's pictures and the README's animation, by following the tutorial with the default model."""

import io
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, expect

from tests.support.browsing import chromium
from tests.support.serving import App

DOCS = Path(__file__).parents[1] / "docs"


def tutorial_commands() -> list[str]:
    return re.findall(r"```sh\n(.*?)```", (DOCS / "tutorial.md").read_text(encoding="utf-8"), re.DOTALL)


def follow_tutorial(page: Page, app: App, folder: Path) -> dict[str, Image.Image]:
    """The page after each step. The commands are run in `folder`."""
    frames: dict[str, Image.Image] = {}

    def shoot(name: str) -> None:
        frames[name] = Image.open(io.BytesIO(page.screenshot())).convert("RGB")

    def press(key: str) -> None:
        page.keyboard.press(key)
        expect(page.locator(".saved")).to_have_text("Saved ✓")
        expect(page.locator(".card.whole").last).to_contain_text("Final answer")

    page.goto(app.ready().url)
    expect(page.locator(".card.whole").last).to_contain_text("Final answer", timeout=120_000)
    shoot("reading")
    for key, name in (("Enter", "accepted"), ("x", "corrected"), ("Shift+A", "all"), ("Shift+N", "signed")):
        press(key)
        shoot(name)
    expect(page.get_by_text("Signed. Reopen")).to_be_visible()
    setting = {"CXMIND_HOME": str(app.home), "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    subprocess.run(["sh", "-ec", "".join(tutorial_commands())], cwd=folder, env=setting, check=True)
    page.get_by_role("button", name="Worklist").click()
    page.get_by_label("Whose readings").select_option("example")
    expect(page.get_by_text("Recorded output of example")).to_be_visible()
    shoot("recorded")
    return frames


def main() -> None:
    with TemporaryDirectory() as scratch, App(Path(scratch, "workspace")) as app, chromium() as browser:
        frames = follow_tutorial(browser.new_page(viewport={"width": 1366, "height": 768}), app, Path(scratch))
    for name in ("reading", "corrected", "recorded"):
        frames[name].quantize(256).save(DOCS / "pictures" / f"{name}.png", optimize=True)
    first, *rest = (frames[name] for name in ("reading", "accepted", "corrected", "all", "signed"))
    first.save(DOCS / "pictures" / "correction.gif", save_all=True, append_images=rest, duration=2200, loop=0)


if __name__ == "__main__":
    main()
