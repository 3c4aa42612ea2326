"""Finding burned-in text: python -m benchmarks.lettering SHARED [SPLIT] [FILMS]

Made-up names and dates are planted near the films' edges, in several fonts, sizes and greys. Importing is timed on
the films as they are, and on those of SHARED/radiographs, which are of a hospital's size.
"""

import random
import sys
import time
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.common import show, split_rows
from cxmind.accounts.store import local_user
from cxmind.cases.burned_text import set_finding_text
from cxmind.cases.importing import Import
from cxmind.imaging.lettering import find_text
from cxmind.imaging.radiograph import Display, Radiograph, VoiWindow
from cxmind.reasoning.boxes import Box
from cxmind.workspace.workspace import Workspace

SIDE = 1024
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral")
SYLLABLES = ("an", "ber", "cho", "da", "el", "fi", "gar", "hu", "ko", "li", "mar", "no", "pe", "ro", "son", "ta", "vi")


def as_film(picture: Image.Image) -> Radiograph:
    pixels = np.asarray(picture).astype(np.uint16)
    return Radiograph(pixels, np.zeros(pixels.shape, np.uint8), Display((VoiWindow("", 127.5, 255),)))


def plant(picture: Image.Image, chance: random.Random) -> dict[str, Box]:
    """Light letters, or dark ones where the film is too light for them to be read."""
    last, first = ("".join(chance.sample(SYLLABLES, count)).title() for count in (3, 2))
    name = chance.choice((f"{last}^{first}".upper(), f"{last}, {first}", f"{first} {last}".upper()))
    day = chance.choice(("{0:02}.{1:02}.{2}", "{2}-{1:02}-{0:02}", "DOB {1}/{0}/{2}"))
    texts = {
        "names": name,
        "dates": day.format(chance.randint(1, 28), chance.randint(1, 12), chance.randint(1930, 2005)),
    }
    file = distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{chance.choice(FONTS)}.ttf")
    font, draw, boxes = ImageFont.truetype(str(file), chance.randint(14, 30)), ImageDraw.Draw(picture), {}
    for (kind, text), top in zip(
        texts.items(), chance.sample((chance.randint(5, 110), chance.randint(870, 980)), 2), strict=True
    ):
        left = chance.choice((chance.randint(5, 80), SIDE - chance.randint(5, 80) - font.getlength(text)))
        corners = draw.textbbox((left, top), text, font)
        is_light = np.percentile(np.asarray(picture.crop(corners)), 90) > 170
        draw.text((left, top), text, chance.randint(0, 30) if is_light else chance.randint(230, 255), font)
        x1, y1, x2, y2 = (corner / SIDE for corner in corners)
        boxes[kind] = Box(x1, y1, x2, y2)
    return boxes


def import_seconds(paths: list[Path], is_on: bool) -> float:
    with TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        set_finding_text(workspace, user := local_user(workspace), is_on=is_on)
        began = time.process_time()
        list(Import(workspace, user).add_paths(paths))
        return time.process_time() - began


def main(shared: Path, split: str = "test", count: int = 200) -> None:
    chance, files = (
        random.Random(0),
        [shared / "cxr" / row["image"] for row in split_rows(shared / "cxr", split)[:count]],
    )
    covered, alarms = {"names": 0, "dates": 0}, 0
    for file in files:
        picture = Image.open(file).convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        alarms += bool(find_text(as_film(picture)))
        planted, found = plant(picture, chance), find_text(as_film(picture))
        for kind, box in planted.items():
            covered[kind] += sum(map(box.shared_area, found)) >= 0.95 * box.area
    for kind, number in covered.items():
        show(f"planted {kind} that are covered", f"{number / len(files):.1%} of {len(files)}", "98% of names")
    show("untouched films with a region offered", f"{alarms / len(files):.1%}", "few")
    for title, paths in (("small JPEGs", files[:100]), ("hospitals' files", [shared / "radiographs/files"])):
        off, on = (import_seconds(paths, is_on) for is_on in (False, True))
        show(f"importing {title}, on against off", f"{on / off:.1f}× ({on:.1f} s and {off:.1f} s)", "under 2×")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3], *map(int, sys.argv[3:]))  # type: ignore[arg-type]
