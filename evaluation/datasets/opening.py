"""Opening a data set with the reader that suits it, by detecting its layout from its files."""

from pathlib import Path

from cxmind.errors import InvalidInput, NotFound
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.datasets.cxr import read_cxr
from evaluation.datasets.gemex import read_gemex
from evaluation.datasets.messages import read_messages
from evaluation.datasets.mimic import read_mimic
from evaluation.datasets.nih import read_nih
from evaluation.datasets.samples import DataSet
from evaluation.datasets.slake import read_slake
from evaluation.datasets.tabled import read_tabled
from evaluation.datasets.vqa_rad import read_vqa_rad

_SNIFFED = 200_000


def open_data(path: Path, vocabulary: Vocabulary, images: Path | None = None) -> DataSet:
    """Read the data set at `path`, detecting its layout from its files.

    GEMeX uses MIMIC-CXR-JPG's images. `images` is that folder, if the GEMeX files are kept elsewhere.
    """
    if not path.exists():
        raise NotFound(f"There is no data set at {path}.")
    if path.is_dir():
        if (path / "cases.csv").exists():
            return read_cxr(path, vocabulary)
        for entries in path.glob("Data_Entry_2017*.csv"):
            return read_nih(entries, vocabulary)
        if any(path.glob("mimic-cxr-*-split.csv*")):
            return read_mimic(path, vocabulary)
        if tables := sorted(path.glob("PADCHEST_chest_x_ray_images_labels*.csv*"))[:1]:
            return read_tabled("PadChest", tables, vocabulary)
        if tables := [file for name in ("train", "valid", "test_labels") for file in path.glob(f"{name}.csv")]:
            return read_tabled("CheXpert", tables, vocabulary)
        if any(has_field(file, "q_lang") for file in path.glob("*.json")):
            return read_slake(path)
        if shards := sorted(path.rglob("*.parquet")):
            parts = [read_gemex(shard, images or path) for shard in shards]
            return DataSet(
                path.name, [s for one in parts for s in one.samples], [b for one in parts for b in one.bad_rows]
            )
    files = sorted(path.glob("*.json*")) if path.is_dir() else [path]
    if len(files) > 1:
        raise InvalidInput(f"{path} holds {', '.join(file.name for file in files)}. Name one of them.")
    for file in files:
        if has_field(file, "image_organ"):
            return read_vqa_rad(file)
        if has_field(file, "q_lang"):
            return read_slake(file.parent)
        if file.suffix == ".parquet" or any(
            has_field(file, name) for name in ("visual_locations", "thinkVG", "q_type")
        ):
            return read_gemex(file, images or file.parent)
        if has_field(file, "messages"):
            return read_messages(file)
    raise InvalidInput(
        f"{path} is in no layout that can be read. These can: a folder with cases.csv, NIH ChestX-ray14, "
        "MIMIC-CXR-JPG, CheXpert, PadChest, VQA-RAD, SLAKE, GEMeX, ThinkVG, and JSONL with messages and images."
    )


def has_field(file: Path, name: str) -> bool:
    with file.open("rb") as stream:
        return f'"{name}"'.encode() in stream.read(_SNIFFED)
