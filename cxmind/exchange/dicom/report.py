"""A signed review as a DICOM structured report (TID 1500), with a measurement group for each box and ruler.

The verdicts are kept outside the groups, since viewers draw every group, and OHIF gives up on the whole report at a
group without coordinates. OHIF labels a box by its group's first number or else by its finding site, so a box's group
has no number, and has the finding as its site.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from cxmind.exchange.dicom.common import PRODUCT, RESEARCH, Outgoing, short
from cxmind.exchange.signed import Judgement
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acts import Measurement
from cxmind.review.measuring import Measured, length_of

_VERDICTS = {
    Verdict.PRESENT: Code("52101004", "SCT", "Present"),
    Verdict.ABSENT: Code("2667000", "SCT", "Absent"),
    Verdict.UNSURE: Code("82334004", "SCT", "Indeterminate"),
}
_UNITS = {
    "mm": Code("mm", "UCUM", "millimeter"),
    "px": Code("{pixels}", "UCUM", "pixels"),
    "": Code("1", "UCUM", "no units"),
}
_LENGTH = Code("410668003", "SCT", "Length")
_CHEST_FILM = Code("399208008", "SCT", "Plain chest X-ray")
_TITLE, _PROCEDURE = Code("126000", "DCM", "Imaging Measurement Report"), Code("121058", "DCM", "Procedure reported")
_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_ENGLISH = Code("en-US", "RFC5646", "English (United States)")
_OWN_SCHEME = "99CXMIND"


def structured_report(out: Outgoing) -> Dataset:
    decided = [judged for judged in out.signed.judgements if judged.verdict]
    groups = [*(box for judged in decided for box in _boxes(out, judged)), *_rulers(out)]
    rest = _VERDICTS[Verdict.ABSENT] if out.signed.signature.latest.nothing_else else _own("not assessed")
    evaluations = [
        sr.TextContentItem(_own("Notice"), f"{RESEARCH}. Not a medical device.", "CONTAINS"),
        *(item for judged in decided for item in _verdict(out, judged)),
        sr.CodeContentItem(_own("Other findings"), rest, "CONTAINS"),
    ]
    content = sr.ContainerContentItem(_TITLE, template_id="1500")
    items = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept.from_code(_ENGLISH)),
        *_observers(out),
        sr.CodeContentItem(_PROCEDURE, _CHEST_FILM, "HAS CONCEPT MOD"),
        *([_container(_MEASUREMENTS, [group[0] for group in groups])] if groups else []),
        _container(_EVALUATIONS, evaluations),
    ]
    content.ContentSequence = sr.ContentSequence(items)
    report = sr.ComprehensiveSR(list(out.sources.values()), content, is_complete=True, **out.identifiers("report"))
    report.ContentQualification = "RESEARCH"
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = _OWN_SCHEME, PRODUCT
    report.CodingSchemeIdentificationSequence = [scheme]
    return out.stamp(report)


def _observers(out: Outgoing) -> sr.ObservationContext:
    model = out.signed.signature.model
    device = sr.DeviceObserverIdentifyingAttributes(out.uid("model", model), model, PRODUCT)
    return sr.ObservationContext(
        sr.ObserverContext(
            sr.CodedConcept("121006", "DCM", "Person"), sr.PersonObserverIdentifyingAttributes(out.person)
        ),
        sr.ObserverContext(sr.CodedConcept("121007", "DCM", "Device"), device),
    )


def _container(name: Code, items: list[Any]) -> sr.ContainerContentItem:
    container = sr.ContainerContentItem(name, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(items)
    return container


def _verdict(out: Outgoing, judged: Judgement) -> Iterator[sr.ContentItem]:
    assert judged.verdict is not None
    said = {"Reader's decision": _own(judged.decision)}
    said |= {"Side": _own(judged.finding.side)} if judged.finding.side else {}
    said |= {"Model's verdict": _VERDICTS[judged.model_verdict]} if judged.model_verdict else {}
    said |= {"Reason for the correction": _own(judged.reason)} if judged.reason else {}
    item = sr.CodeContentItem(_finding_code(out, judged), _VERDICTS[judged.verdict], "CONTAINS")
    item.ContentSequence = sr.ContentSequence(
        [sr.CodeContentItem(_own(name), code, "HAS CONCEPT MOD") for name, code in said.items()]
    )
    yield item
    if judged.probability is not None:
        words = f"{judged.finding.name}: {judged.probability:.3f}"
        yield sr.TextContentItem(_own("Model's probability"), words, "CONTAINS")


def _boxes(out: Outgoing, judged: Judgement) -> Iterator[Any]:
    assert judged.verdict is not None
    label = f"{judged.finding}{'?' if judged.verdict is Verdict.UNSURE else ''}"
    said = {
        "Reader's verdict": _VERDICTS[judged.verdict],
        "Box drawn by": _own("reader" if judged.boxed_by_reader else "model"),
    }
    for number, box in enumerate(box for box in judged.boxes if box.image in out.sources):
        yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(out.uid(judged.finding.name, number), label),
            sr.ImageRegion("POLYLINE", out.outline(box), _source(out, box.image)),
            finding_type=_finding_code(out, judged),
            finding_sites=[sr.FindingSite(_own(label))],
            qualitative_evaluations=[sr.QualitativeEvaluation(_own(name), code) for name, code in said.items()],
        )


def _rulers(out: Outgoing) -> Iterator[Any]:
    for number, measured in enumerate((one for one in out.signed.measured if one.image in out.sources), 1):
        yield sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(out.uid("ruler", number), f"Reader's {measured.name} {number}"),
            measurements=list(_numbers(out, measured)),
        )


def _numbers(out: Outgoing, measured: Measured) -> Iterator[sr.Measurement]:
    """Yield the report's numeric items for one measurement: a length, or a ratio and its two widths.

    The widths are numbers of their own, since a viewer draws one line for each number.
    """

    def along(*lines: Measurement) -> list[sr.CoordinatesForMeasurement]:
        return [sr.CoordinatesForMeasurement("POLYLINE", out.line(line), _source(out, line.image)) for line in lines]

    if not measured.unit:
        name, ratio = _own("Cardiothoracic ratio"), round(measured.value, 3)
        yield sr.Measurement(name, ratio, _UNITS[""], referenced_coordinates=along(*measured.lines))
    for line in measured.lines:
        length, unit = length_of(line, out.signed.images[line.image])
        yield sr.Measurement(_LENGTH, round(length, 1), _UNITS[unit], referenced_coordinates=along(line))


def _source(out: Outgoing, place: int) -> sr.SourceImageForRegion:
    return sr.SourceImageForRegion.from_source_image(out.sources[place])


def _finding_code(out: Outgoing, judged: Judgement) -> Code:
    name = judged.finding.name
    code = load_vocabulary(out.workspace.folder).term(name).snomed
    return Code(code, "SCT", short(name)) if code else _own(name)


def _own(meaning: str) -> Code:
    return Code(hashlib.sha256(meaning.encode()).hexdigest()[:8].upper(), _OWN_SCHEME, short(meaning))
