"""Wrapping a reasoner in the starter's detector and its limits on questions, for versions with those."""

from cxmind.imaging.rendering import Picture
from cxmind.models.model import Detections, Model
from cxmind.models.reasoner import Reasoner
from cxmind.models.starter.detector import Head, StarterDetector
from cxmind.models.starter.limits import Limited
from cxmind.models.starter.pair import PROFILE, StarterPair


def assembled(reasoner: Reasoner) -> Model:
    """Wrap a reasoner in the starter's detector and in `Limited`, where its version or profile calls for them."""
    model: Model = reasoner
    if reasoner.profile.name == PROFILE or reasoner.version.readout:
        model = StarterPair(reasoner, StarterDetector(reasoner, _head(reasoner) if reasoner.version.readout else None))
    return Limited(model, reasoner.profile.only_questions) if reasoner.profile.only_questions else model


def _head(reasoner: Reasoner) -> Head:
    from cxmind.models.starter.readout import load_readout

    readout = load_readout(reasoner.version.readout_file)

    def detect(shown: tuple[Picture, ...]) -> Detections:
        assert reasoner.films is not None
        return readout.detect(reasoner.films(shown).views(with_mirror=readout.mirrors))

    return detect
