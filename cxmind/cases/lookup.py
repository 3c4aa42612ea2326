"""Finding the stored film that a row of an external file, such as a table of boxes, refers to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from cxmind.accounts.store import case_exists
from cxmind.cases.naming import images_named, spellings
from cxmind.cases.records import StoredImage
from cxmind.cases.store.cases import cases_labelled, fingerprint_of, images_with_id, load_case, load_image
from cxmind.errors import InvalidInput
from cxmind.tables import read_table
from cxmind.workspace.workspace import Workspace

_NUMBER = re.compile(r"\d{1,15}")
_EXPORTED = re.compile(r"(?:.*[/\\])?case-(\d{1,15})-(\d{1,15})\.png")
ROBOFLOW = re.compile(r"_(?:jpe?g|png|dcm|tiff?)\.rf\.\w+\.\w+$", re.IGNORECASE)
_LABEL_STUDIO = re.compile(r"^.*[/\\=][0-9a-f]{8}-(?![0-9a-f]{4}-)|^[0-9a-f]{8}-(?![0-9a-f]{4}-)")


class FilmLookup:
    """A finder of stored films by the names that external files give them.

    A film is known by the importer's own ID, its source's file name, its DICOM UID or accession number, or its case's
    label or number.

    `key` is an import's key table or its saved list of results, which maps file names to cases. It serves for films
    whose names the workspace has not hashed. Turn `by_number` off for a file that did not come from this app, since
    that file's numbers may be those of other cases.
    """

    def __init__(self, workspace: Workspace, key: bytes | None = None, *, by_number: bool = True) -> None:
        self._by_number = by_number
        self._workspace, self._listed = workspace, defaultdict[str, set[int]](set)
        self.find = lru_cache(1024)(self._find)
        table = read_table(key, ("file", "case"), {"image": ()}) if key else None
        for _, (name, case, *image) in table.cells("file", "case", *table.columns.keys() & {"image"}) if table else ():
            own = [int(one) for one in image if _NUMBER.fullmatch(one)] or self._first_images(self._numbered(case))
            for spelling in spellings(name):
                self._listed[spelling].update(one for one in own if fingerprint_of(workspace, one))

    def _find(self, name: str, is_case: bool = False) -> StoredImage | None:
        """Return the image that the name refers to, or None. A name that fits several cases is refused.

        With `is_case`, the name is tried as a case's label or number first, and only then as a file's name.
        """
        by_case, by_file = self._by_case(name), self._by_file(name)
        ids = next(
            filter(None, (one for way in ((by_case, by_file) if is_case else (by_file, by_case)) for one in way)), ()
        )
        images = [load_image(self._workspace, one) for one in ids]
        if len({image.case_id for image in images}) > 1:
            raise InvalidInput(f"“{name}” fits several cases. Give its whole path, or its case's number.")
        return load_case(self._workspace, images[0].case_id).images[0] if len(images) > 1 else next(iter(images), None)

    def _by_file(self, name: str) -> Iterator[list[int]]:
        yield images_with_id(self._workspace, name)
        if (own := _EXPORTED.fullmatch(name)) and self._numbered(own[1]):
            yield [one.id for one in load_case(self._workspace, int(own[1])).images if one.id == int(own[2])]
        for original in dict.fromkeys((name, _LABEL_STUDIO.sub("", ROBOFLOW.sub("", name)))):
            yield from (list(self._listed.get(one, ())) for one in spellings(original))
            yield images_named(self._workspace, original)

    def _by_case(self, name: str) -> Iterator[list[int]]:
        for label in dict.fromkeys((name, *spellings(name))):
            yield self._first_images(cases_labelled(self._workspace, label))
        if self._by_number:  # a file that is called 12.png is not thereby case 12
            yield self._first_images(self._numbered(name))

    def _numbered(self, text: str) -> list[int]:
        return [int(text)] if _NUMBER.fullmatch(text) and case_exists(self._workspace, int(text)) else []

    def _first_images(self, case_ids: list[int]) -> list[int]:
        return [load_case(self._workspace, one).images[0].id for one in case_ids]
