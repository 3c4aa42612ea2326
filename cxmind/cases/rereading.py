"""Repairing a film by importing it again, if it is damaged or an earlier app version decoded it wrongly.

The image keeps its id.
"""

from dataclasses import replace

import numpy as np

from cxmind.cases.records import StoredImage
from cxmind.cases.store.cases import load_case, load_radiograph, replace_image, replace_pixels
from cxmind.cases.store.films import black_outs_of
from cxmind.errors import RefusedFile
from cxmind.imaging.radiograph import Display, Mask, Radiograph, VoiWindow, full_range
from cxmind.words import case_number
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.health import mark_film
from cxmind.workspace.workspace import Workspace


def repair(workspace: Workspace, image: StoredImage, film: Radiograph, *, overwrite: bool) -> str:
    """Restore a damaged film from its original, with its black-outs, and return a warning for the importer."""
    for region in black_outs_of(workspace, image.id):
        film = film.blacked_out(region)
    content = content_hash(film)
    if content != image.content and not overwrite:
        raise RefusedFile(
            f"The film of case {case_number(image.case_id)} is damaged, and version 0.1 did not record where it had "
            "been blacked out. Import it with --replace, and black it out again."
        )
    workspace.films.write(content, pack(film))
    mark_film(workspace, image.content, None)
    replace_pixels(workspace, image.content, content)
    return "The stored copy was damaged, and has been repaired." + (
        "" if content == image.content else " Black it out again."
    )


def replace_misread(workspace: Workspace, case_id: int, fingerprint: str, film: Radiograph) -> bool:
    """Replace the case's wrongly decoded copy of this film, and return whether there was one.

    Such a copy is the same exposure with another default window, or without its high bits. Its black-outs are kept.
    """
    for image in load_case(workspace, case_id).images:
        if (image.height, image.width) != film.pixels.shape or workspace.films.fault(image.content):
            continue
        old = load_radiograph(workspace, image)
        seen, kept_bits = old.mask != Mask.BLACK, (1 << int(old.pixels.max()).bit_length()) - 1
        is_alike = seen.any() and kept_bits and np.array_equal(old.pixels[seen], film.pixels[seen] & kept_bits)
        if is_alike and _other_windows(old.display) == _other_windows(film.display):
            if old.display == film.display and np.array_equal(old.pixels[seen], film.pixels[seen]):
                continue
            right = replace(
                film, pixels=film.pixels * seen, mask=old.mask, facts=replace(film.facts, view=old.facts.view)
            )
            workspace.films.write(content := content_hash(right), pack(right))
            replace_image(workspace, image.id, fingerprint, content, right)
            return True
    return False


def _other_windows(display: Display) -> tuple[bool, set[VoiWindow]]:
    """Return the inversion and the windows that the file itself states, without the full-range window."""
    return display.inverted, {window for window in display.windows if window.name != full_range(0, 1).name}
