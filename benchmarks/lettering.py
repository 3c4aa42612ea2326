"""Finding burned-in text: python -m benchmarks.lettering SHARED [SPLIT] [FILMS]

Made-up names and dates are planted near the films' edges, in several fonts, sizes and greys. The lungs are the
model-labelled boxes of SHARED/cxr/lungs.csv.
"""

import csv
import random
import sys
from collections import defaultdict
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.common import show, split_rows
from cxmind.imaging.lettering import find_text
from cxmind.reasoning.boxes import Box

SIDE = 1024
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral")
SYLLABLES = ("an", "ber", "cho", "da", "el", "fi", "gar", "hu", "ko", "li", "mar", "no", "pe", "ro", "son", "ta", "vi")


def plant(picture: Image.Image, rng: random.Random) -> dict[str, Box]:
    """Light letters, or dark ones where the film is too light for them to be read."""
    last, first = ("".join(rng.sample(SYLLABLES, count)).title() for count in (3, 2))
    name = rng.choice((f"{last}^{first}".upper(), f"{last}, {first}", f"{first} {last}".upper()))
    day = rng.choice(("{0:02}.{1:02}.{2}", "{2}-{1:02}-{0:02}", "DOB {1}/{0}/{2}"))
    texts = {
        "names": name,
        "dates": day.format(rng.randint(1, 28), rng.randint(1, 12), rng.randint(1930, 2005)),
    }
    file = distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{rng.choice(FONTS)}.ttf")
    font, draw, boxes = ImageFont.truetype(str(file), rng.randint(14, 30)), ImageDraw.Draw(picture), {}
    for (kind, text), top in zip(
        texts.items(), rng.sample((rng.randint(5, 110), rng.randint(870, 980)), 2), strict=True
    ):
        left = rng.choice((rng.randint(5, 80), SIDE - rng.randint(5, 80) - font.getlength(text)))
        corners = draw.textbbox((left, top), text, font)
        is_light = np.percentile(np.asarray(picture.crop(corners)), 90) > 170
        draw.text((left, top), text, rng.randint(0, 30) if is_light else rng.randint(230, 255), font)
        x1, y1, x2, y2 = (corner / SIDE for corner in corners)
        boxes[kind] = Box(x1, y1, x2, y2)
    return boxes


def lungs_in(cxr: Path) -> dict[str, list[Box]]:
    found = defaultdict(list)
    with (cxr / "lungs.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            x, y, width, height = (float(row[name]) / 512 for name in ("x", "y", "width", "height"))
            found[row["image"]].append(Box(x, y, min(x + width, 1), min(y + height, 1)))
    return found


def main(shared: Path, split: str = "test", count: int = 480) -> None:
    rng, lungs = random.Random(0), lungs_in(shared / "cxr")
    names = [row["image"] for row in split_rows(shared / "cxr", split)[:count]]
    covered, offered, over_lungs = {"names": 0, "dates": 0}, 0, 0
    for name in names:
        picture = Image.open(shared / "cxr" / name).convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        regions = find_text(np.asarray(picture))
        offered += bool(regions)
        over_lungs += any(region.shared_area(lung) for region in regions for lung in lungs[name])
        planted, found = plant(picture, rng), find_text(np.asarray(picture))
        for kind, box in planted.items():
            covered[kind] += sum(map(box.shared_area, found)) >= 0.95 * box.area
    for kind, number in covered.items():
        show(f"planted {kind} that are covered", f"{number / len(names):.1%} of {len(names)}", "98% of names")
    show("untouched films with a region covered", f"{offered / len(names):.1%}", "2%")
    show("of those, films where a region touches a lung's box", str(over_lungs), "none")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:3], *map(int, sys.argv[3:]))  # type: ignore[arg-type]
