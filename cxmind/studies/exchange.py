"""Running one study on several installs of the app, by exchanging files.

The lead centre sends out the protocol, and the others send back their ratings. No image or output moves.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any, Literal

from cxmind.accounts.users import User
from cxmind.cases.store.patients import log_in_study
from cxmind.errors import Conflict, InvalidInput
from cxmind.serial import from_json
from cxmind.studies import store
from cxmind.studies.design import Design
from cxmind.studies.drafting import create_study
from cxmind.studies.marks import slots_of
from cxmind.studies.observations import own_observations
from cxmind.studies.records import (
    MERGED,
    UNBLINDED,
    CentreRatings,
    Departures,
    Observation,
    Standing,
    Status,
    Study,
    StudyState,
)
from cxmind.studies.rubrics import Kind
from cxmind.studies.store import all_studies, get_study, require_finished, returns_of
from cxmind.words import plural
from cxmind.workspace.workspace import Workspace, now

LAUNCHED = (StudyState.RUNNING, StudyState.CLOSED, StudyState.UNBLINDED)


@dataclass(frozen=True)
class Protocol:
    format: Literal["cxmind-protocol-1"]
    design_hash: str
    design: Design


def protocol_of(workspace: Workspace, user: User, study_id: int) -> dict[str, Any]:
    """Return the protocol with which other centres join a launched study. Only a launched design is final."""
    design = get_study(workspace, user, study_id, *LAUNCHED).design
    return {"format": "cxmind-protocol-1", "design_hash": design.hash, "design": design.plain}


def join_study(workspace: Workspace, user: User, file: bytes) -> int:
    """Create a draft study from another install's protocol file, and return its id.

    This install then adds its own cases and readers.
    """
    try:
        protocol = from_json(Protocol, file)
    except InvalidInput as error:
        raise InvalidInput(f"This is not a study's protocol file ({error}) Ask the lead centre for it.") from None
    if protocol.design.hash != protocol.design_hash:
        raise InvalidInput("This protocol has been changed since it was launched. Ask the lead centre for it again.")
    with workspace.writing():
        if any(study.design == protocol.design for study in all_studies(workspace, user)):
            raise Conflict(f"This install already has the study “{protocol.design.title}”.")
        return create_study(workspace, user, protocol.design, is_joined=True)


def make_return(workspace: Workspace, user: User, study_id: int, *, with_comments: bool = False) -> CentreRatings:
    """Export this install's ratings for the lead centre, with codes in place of the case numbers.

    The export names the arms, so the study must be closed or unblinded, and the export is entered in the study's log.
    """
    with workspace.writing():
        study = get_study(workspace, user, study_id, StudyState.CLOSED, StudyState.UNBLINDED)
        require_finished(workspace, user, study, "export its ratings")
        log_in_study(
            workspace,
            user,
            study_id,
            f"Exported the ratings for the lead centre, with{'' if with_comments else 'out'} comments",
        )
        own, code = list(own_observations(workspace, study)), study.site[:4]
    assert study.cases_hash and study.parts
    cases = {name: f"{code}-C{number:03}" for number, name in enumerate(sorted({one.case for one in own}), 1)}
    observations = tuple(
        replace(one, reader=f"{code}-{one.reader}", case=cases[one.case], comment=one.comment if with_comments else "")
        for one in own
    )
    return CentreRatings(
        "cxmind-ratings-1",
        study.design.hash,
        study.site,
        study.cases_hash,
        study.parts,
        now(),
        observations,
        departures(workspace, study),
    )


def merge_return(workspace: Workspace, user: User, study_id: int, file: bytes) -> str:
    """Merge another centre's ratings file into the study, and return a sentence that says what was done.

    The file replaces any earlier one from that centre, which is refused once the study is unblinded.
    """
    try:
        sent = from_json(CentreRatings, file)
    except InvalidInput as error:
        raise InvalidInput(f"This is not a centre's ratings file ({error})") from None
    with workspace.writing():
        study = get_study(workspace, user, study_id, *LAUNCHED)
        if sent.design_hash != study.design.hash:
            raise Conflict(
                f"These ratings are for the design {sent.design_hash[:12]}, but this is {study.design.hash[:12]}."
            )
        if sent.site == study.site:
            raise Conflict("These are this install's own ratings, which count already.")
        _check(study.design, sent)
        earlier = next((one for one in returns_of(workspace, study_id) if one.site == sent.site), None)
        if earlier and earlier.made_at > sent.made_at:
            raise Conflict(f"This centre's later file, of {earlier.made_at[:16]}, has been merged already.")
        if earlier and replace(sent, made_at=earlier.made_at, departures=earlier.departures) == earlier:
            store.put_return(workspace, study_id, sent)  # the same ratings, exported again
            return f"These ratings of install {sent.site[:4]} had been merged already, so nothing has changed."
        if earlier and study.state is StudyState.UNBLINDED:
            raise Conflict("The results have been seen, so this centre's ratings can no longer be replaced.")
        store.put_return(workspace, study_id, sent)
        late = ", after the unblinding" if study.state is StudyState.UNBLINDED else ""
        log_in_study(workspace, user, study_id, f"{MERGED} {sent.site[:4]}: cases {sent.cases_hash[:12]}{late}")
    replaced = ", in place of its earlier ones" if earlier else ""
    return f"Merged {plural(len(sent.observations), 'line')} of ratings of install {sent.site[:4]}{replaced}."


def departures(workspace: Workspace, study: Study) -> Departures:
    standings = Counter(reader.standing for reader in store.readers_of(workspace, study.id))
    return Departures(standings[Standing.WITHDRAWN], standings[Standing.EXCLUDED], study.used_erased_patient)


def late_installs(workspace: Workspace, study_id: int) -> set[str]:
    """Return the codes of the installs whose ratings were merged after the unblinding."""
    since = dropwhile(lambda action: action != UNBLINDED, (one.action for one in store.log_of(workspace, study_id)))
    return {action.removeprefix(MERGED).strip()[:4] for action in since if action.startswith(MERGED)}


def all_observations(workspace: Workspace, user: User, study_id: int) -> tuple[Study, list[Observation]]:
    """Return an unblinded study with every centre's ratings. This is the only way to a study's results."""
    with workspace.snapshot():
        study = get_study(workspace, user, study_id, StudyState.UNBLINDED)
        sent = (one for other in returns_of(workspace, study_id) for one in other.observations)
        return study, [*own_observations(workspace, study), *sent]


def _check(design: Design, sent: CentreRatings) -> None:
    scales = {
        (slot.criterion.name, slot.phase): design.rubric.scale(slot.criterion) for slot in slots_of(design.rubric, 1)
    }
    names, seen = [arm.name for arm in design.arms], set()
    for line, one in enumerate(sent.observations, 1):
        key = (one.reader, one.case, one.arm, one.other_arm, one.criterion, one.checkpoint, one.phase, one.purpose)
        others = (
            names[names.index(one.arm) + 1 :] if one.arm in names and design.rubric.kind is Kind.PREFERENCE else [""]
        )
        fits = (
            one.arm in names
            and one.other_arm in others
            and (one.criterion, one.phase) in scales
            and one.score in (scales[one.criterion, one.phase] if one.status is Status.RATED else [None])
            and all(name.startswith(f"{sent.site[:4]}-") for name in (one.reader, one.case))
        )
        if not fits or key in seen:
            raise InvalidInput(
                f"Rating {line} of this file does not fit the design. Ask the centre to export it again."
            )
        seen.add(key)
