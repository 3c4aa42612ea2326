"""A film that an earlier release misread takes its right form when it is imported again, under its old id."""

from dataclasses import replace

import numpy as np

from cxmind.cases.store.cases import load_case, load_radiograph, replace_image
from cxmind.imaging.radiograph import Display, Mask, Radiograph, VoiWindow, full_range
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace


def replace_misread(workspace: Workspace, case_id: int, fingerprint: str, film: Radiograph) -> bool:
    """Whether the case held this exposure, with another default window or without its high bits. Black-outs stay."""
    for image in load_case(workspace, case_id).images:
        if (image.height, image.width) != film.pixels.shape or not workspace.films.path(image.content).exists():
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
    """What the file itself says of its display."""
    return display.inverted, {window for window in display.windows if window.name != full_range(0, 1).name}
