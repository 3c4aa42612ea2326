"""The reading room in Chromium, with the default model at work.

python -m benchmarks.room ../shared/cxr
"""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import gradio as gr
import numpy as np
from playwright.sync_api import Page

from benchmarks.common import percentile_95, show, split_rows
from cxmind.accounts.store import local_user
from cxmind.cases.importing import SAMPLE, Import
from cxmind.imaging.reading import read_file
from cxmind.worker.queue import awaited_jobs, spare_jobs
from cxmind.workspace.workspace import Workspace
from tests.support.browsing import centre, chromium
from tests.support.films import dicom
from tests.support.serving import App, free_port, until

PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")
PRESSES = 60


def is_idle(workspace: Workspace) -> bool:
    """Whether the model has nothing left to do."""
    return not any(awaited_jobs(workspace, {})) and next(spare_jobs(workspace), None) is None


def next_case(page: Page, workspace: Workspace) -> None:
    """Cases 2 to 7 are read ahead in turn. Every tenth is opened from afar, so it is cold."""
    warm, cold = [], []
    for _ in range(6):
        until(lambda: is_idle(workspace), 300)
        warm.append(page.evaluate("untilRead(() => press('ArrowRight'))"))
    for index in (19, 29, 39):
        until(lambda: is_idle(workspace), 300)
        cold.append(
            page.evaluate(f"untilRead(() => document.querySelectorAll('.worklist li button')[{index}].click())")
        )
    ahead, unread = statistics.median(warm), statistics.median(cold)
    show("the next case against a cold read", f"{unread / ahead:.0f}× ({ahead:.0f} ms, {unread:.0f} ms)", "20×")


def saves(page: Page, bare: Page, workspace: Workspace) -> None:
    """Each press flips the first verdict, which also sets the model writing again. Gradio's runs on an idle machine."""
    until(lambda: is_idle(workspace), 300)
    events = [bare.evaluate("untilEchoed()") for _ in range(PRESSES)]
    page.bring_to_front()
    times: list[float] = []
    while len(times) < PRESSES:
        page.locator(".card").nth(1).click(position={"x": 8, "y": 8})
        is_writing = page.locator(".card:not(.whole)").count() > 0
        elapsed = page.evaluate("untilSaved('x')")
        times += [elapsed] if is_writing else []
        page.wait_for_timeout(300)
    ours, theirs = percentile_95(times), percentile_95(events)
    show(
        "a save against a bare Gradio event, 95th percentile",
        f"{ours / theirs:.1f}× ({ours:.0f} ms, {theirs:.0f} ms)",
        "3×",
    )


def windowing(page: Page, workspace: Workspace) -> None:
    page.locator(".worklist li button").first.click()
    page.get_by_text("PA · W").wait_for()
    until(lambda: is_idle(workspace), 300)
    requests: list[str] = []
    page.on("request", lambda sent: requests.append(sent.url))
    for width, height in ((1366, 768), (1920, 1080)):
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("Space")
        page.mouse.move(*centre(page.locator(".pane")))
        page.mouse.down()
        rate = page.evaluate("dragRate()")
        page.mouse.up()
        asked = sum("/news" not in url for url in requests)
        show(
            f"windowing 3000 × 3000 at {width} × {height}", f"{rate:.0f} frames a second, {asked} requests", "30, none"
        )


def bare_gradio() -> str:
    with gr.Blocks(analytics_enabled=False) as demo:
        count = gr.Number(0, elem_id="count")
        gr.Button(elem_id="go").click(lambda value: value + 1, count, count, show_progress="hidden")
    url: str = demo.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False)[1]
    return url


def main(cxr: Path) -> None:
    with TemporaryDirectory() as scratch:
        workspace, large = Workspace(Path(scratch) / "workspace"), Path(scratch) / "large.dcm"
        pixels = cv2.resize(read_file(SAMPLE).pixels, (3000, 3000)).astype(np.uint16) >> 3
        large.write_bytes(dicom(pixels, PhotometricInterpretation="MONOCHROME1"))
        files = [large, *(cxr / row["image"] for row in split_rows(cxr, "val")[::5])]
        list(Import(workspace, local_user(workspace)).add_paths(files))
        with App(workspace.folder) as app, chromium() as browser:
            page, bare = (browser.new_page(viewport={"width": 1366, "height": 768}) for _ in range(2))
            for one, url in ((bare, bare_gradio()), (page, app.ready().url)):
                one.add_init_script(PROBES)
                one.goto(url)
            page.locator(".card.whole").first.wait_for()
            next_case(page, workspace)
            saves(page, bare, workspace)
            windowing(page, workspace)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
