"""The hanging of a case: which images a reading is made on, their order, and their captions for the model."""

from collections.abc import Callable
from functools import partial

from PIL.Image import Image

from cxmind.accounts.users import User
from cxmind.cases.outgoing import outgoing_film
from cxmind.cases.records import Case, Prior, StoredImage
from cxmind.cases.store.cases import earlier_studies, get_image, load_radiograph
from cxmind.imaging.radiograph import Radiograph, View
from cxmind.imaging.rendering import Picture, render
from cxmind.reasoning.context import Context, Shown
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace


def case_context(workspace: Workspace, case: Case, earlier: Context | None = None) -> Context:
    """Return what a model is given of a case: its images in order, and the age, sex and notes.

    The order is the frontal, the lateral, the latest prior, then any further images. Boxes name their image by its
    index, so the images of an `earlier` context keep their places.
    """
    frontal = case.images[0]
    lateral = [image for image in case.images[1:] if image.facts.view is View.LATERAL][:1]
    priors = earlier_studies(workspace, case.id)
    shown = {image.id: Shown(image.id, image.content, image.facts.caption) for image in case.images}
    shown |= {prior.image.id: shown_prior(prior) for prior in priors}
    kept = {image.image_id: image for image in earlier.images} if earlier else {}
    hung = (frontal, *lateral, *(prior.image for prior in priors[:1]), *case.images)
    order = dict.fromkeys((*kept, *(image.id for image in hung)))
    return Context(tuple(shown.get(image_id) or kept[image_id] for image_id in order), case.age, case.sex, case.notes)


def pictures_of(workspace: Workspace, user: User, context: Context) -> list[Picture]:
    """Return the context's images as lazily loaded pictures, in their default windows and without overlays.

    They come from the films as now stored, so they include any black-out made since the context was.
    """

    def load(image_id: int, source: Callable[[Workspace, StoredImage], Radiograph]) -> Image:
        return render(source(workspace, get_image(workspace, user, image_id)), overlays=False)

    def picture(image: StoredImage) -> Picture:
        whole, covered = (partial(load, image.id, source) for source in (load_radiograph, outgoing_film))
        return Picture(f"{image.id}:{image.content}", image.width, image.height, whole, covered, image.own_id)

    return [picture(get_image(workspace, user, shown.image_id)) for shown in context.images]


def shown_prior(prior: Prior) -> Shown:
    days = prior.days_before
    when = "" if days is None else ", same day" if days == 0 else f", {plural(days, 'day').replace(',', '')} earlier"
    return Shown(prior.image.id, prior.image.content, f"prior {prior.image.facts.caption}{when}", prior=True)
