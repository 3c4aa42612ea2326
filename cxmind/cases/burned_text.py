"""Reviewing the text that is burned into a case's films, and allowing it in exports or blacking it out."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import StrEnum

from cxmind.accounts.access import require_administrator, require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.editing import black_out
from cxmind.cases.outgoing import found_text
from cxmind.cases.records import FoundText
from cxmind.cases.store import films
from cxmind.cases.store.cases import get_case, load_image
from cxmind.errors import Conflict, Damaged, NotFound
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace


class Treatment(StrEnum):
    COVER = "cover"  # in each copy that leaves; the default
    CLEAR = "clear"  # it names nobody, and may leave
    BLACK_OUT = "black out"  # in the stored film, for good


def set_covering(workspace: Workspace, user: User, *, is_on: bool) -> None:
    require_administrator(user, "turn the covering of burned-in text on or off")
    with workspace.writing():
        workspace.store_setting("leaves_text", not is_on)


def text_of_case(workspace: Workspace, user: User, case_id: int) -> list[FoundText]:
    return [one for image in get_case(workspace, user, case_id).images for one in found_text(workspace, image)]


def search_every_film(workspace: Workspace, user: User, track: Callable[[list[int], int], Iterable[int]]) -> None:
    """Search each unsearched film for burned-in text, and store the results.

    A damaged film is marked and skipped.
    """
    require_coordinator(user, "search every film for text")
    for image_id in track(images := films.unsearched_images(workspace), len(images)):
        with suppress(Damaged, NotFound):
            found_text(workspace, load_image(workspace, image_id))


def cases_with_covered_text(workspace: Workspace, user: User, most: int = -1) -> list[int]:
    require_coordinator(user, "list the cases that have burned-in text")
    return films.cases_with_covered_text(workspace, most)


def treat(workspace: Workspace, user: User, case_id: int, treatments: Mapping[int, Treatment]) -> None:
    """Cover, clear or black out lines of a case's burned-in text, as `treatments` says for each line's id.

    A covered line is hidden in copies that leave the app. A cleared line stays visible in them, which only a
    coordinator may allow. A blacked-out line is destroyed in the stored film, for good.
    """
    found = {one.id: one for one in text_of_case(workspace, user, case_id)}
    if not treatments.keys() <= found.keys():
        raise Conflict(f"Somebody has blacked out that text in case {case_number(case_id)}. Look at it again.")
    with workspace.writing():
        for text_id, treatment in treatments.items():
            if treatment is Treatment.CLEAR and not found[text_id].is_cleared:
                require_coordinator(user, "let a film's text leave")
            films.set_cleared(workspace, text_id, is_cleared=treatment is Treatment.CLEAR)
    doomed = [found[text_id] for text_id, treatment in treatments.items() if treatment is Treatment.BLACK_OUT]
    for image_id in {one.image_id for one in doomed}:
        black_out(workspace, user, image_id, *(one.text.region for one in doomed if one.image_id == image_id))
