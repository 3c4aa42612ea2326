"""The only way out for a stored film: to a report, an export, a study's reader or a model server.

Its burned-in text is covered on the way. A film is searched for text the first time that it leaves, so the search does
not slow imports.
"""

from cxmind.cases.records import FoundText, StoredImage
from cxmind.cases.store import films
from cxmind.cases.store.cases import load_image, load_radiograph
from cxmind.imaging.covering import cover, search_film
from cxmind.imaging.radiograph import Radiograph
from cxmind.workspace.workspace import Workspace


def covers_text(workspace: Workspace) -> bool:
    return not workspace.setting("leaves_text")


def outgoing_film(workspace: Workspace, image: StoredImage) -> Radiograph:
    """Return the film for use outside the app, with its burned-in text covered. The caller has checked access.

    Text that a coordinator has cleared is not covered, nor is any if an administrator has turned covering off.
    """
    film = load_radiograph(workspace, image)
    found = found_text(workspace, image, film) if covers_text(workspace) else []
    return cover(film, (one.text for one in found if not one.is_cleared))


def found_text(workspace: Workspace, image: StoredImage, film: Radiograph | None = None) -> list[FoundText]:
    """Return the lines of text burned into the image, searching it first unless that has been done."""
    if not films.is_searched(workspace, image.id):
        texts = search_film(film or load_radiograph(workspace, image))  # slow, and so done before the lock is taken
        with workspace.writing(durable=False):
            load_image(workspace, image.id)  # which refuses one that has been erased meanwhile
            if not films.is_searched(workspace, image.id):
                films.put_text(workspace, image.id, texts)
    return films.text_in(workspace, image.id)
