"""A TID 1500 structured report: a planar region (TID 1410) for each box, and a plain group for all else."""

import hashlib
from collections.abc import Iterator
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.valuerep import DA, TM

from cxmind.exchange.dicom.common import PRODUCT, RESEARCH, Outgoing
from cxmind.exchange.signed import Judgement
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict

_SNOMED = {
    "Atelectasis": "46621007",
    "Cardiomegaly": "8186001",
    "Consolidation": "95436008",
    "Edema": "19242006",
    "Effusion": "60046008",
    "Emphysema": "87433001",
    "Fibrosis": "51615001",
    "Fracture": "125605004",
    "Mass": "309529002",
    "Nodule": "786838002",
    "Pleural Thickening": "73725006",
    "Pneumonia": "233604007",
    "Pneumothorax": "36118008",
}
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
_LENGTH, _WIDTH = Code("410668003", "SCT", "Length"), Code("103355008", "SCT", "Width")
_HEIGHT = Code("121207", "DCM", "Height")
_CHEST_FILM = Code("399208008", "SCT", "Plain chest X-ray")
_OWN_SCHEME = "99CXMIND"


def structured_report(out: Outgoing) -> Dataset:
    model = out.signed.signature.model
    reader = sr.ObserverContext(
        sr.CodedConcept("121006", "DCM", "Person"), sr.PersonObserverIdentifyingAttributes(out.person)
    )
    device = sr.DeviceObserverIdentifyingAttributes(out.uid("model", model), model, PRODUCT)
    context = sr.ObservationContext(reader, sr.ObserverContext(sr.CodedConcept("121007", "DCM", "Device"), device))
    groups = [group for judged in out.signed.judgements if judged.verdict for group in _finding(out, judged)]
    content = sr.MeasurementReport(context, _CHEST_FILM, [*groups, *_measurements(out), _whole_film(out)])
    first, *others = out.sources.values()
    report = sr.ComprehensiveSR([first, *others], content[0], is_complete=True, **out.identifiers("report"))
    report.ContentDate, report.ContentTime = DA(out.time.date()), TM(out.time.time())
    report.ContentQualification = "RESEARCH"
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = _OWN_SCHEME, PRODUCT
    report.CodingSchemeIdentificationSequence = [scheme]
    return report


def _finding(out: Outgoing, judged: Judgement) -> Iterator[Any]:
    """A viewer draws every region, so only a finding that the reader has not denied has any."""
    assert judged.verdict is not None
    name, said = (
        judged.finding.name,
        {"Reader's verdict": _VERDICTS[judged.verdict], "Reader's decision": _own(judged.decision)},
    )
    said |= {"Model's verdict": _VERDICTS[judged.model_verdict]} if judged.model_verdict else {}
    said |= {"Reason for the correction": _own(judged.reason)} if judged.reason else {}
    shared: dict[str, Any] = {"finding_type": Code(_SNOMED[name], "SCT", name) if name in _SNOMED else _own(name)}
    probability = [] if judged.probability is None else [_number(_own("Model's probability"), judged.probability, "")]
    boxes, label = [box for box in judged.boxes if box.image in out.sources], f"{judged.finding}: {judged.verdict}"
    for number, box in enumerate(boxes):
        drawn = said | {"Box drawn by": _own("reader" if judged.boxed_by_reader else "model")}
        yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(out.uid(name, number), label),
            sr.ImageRegion(
                "POLYLINE", out.outline(box), sr.SourceImageForRegion.from_source_image(out.sources[box.image])
            ),
            measurements=[*_sides(out, box), *probability],
            qualitative_evaluations=_evaluations(drawn),
            **shared,
        )
    if not boxes:
        yield _group(out, 0, label, measurements=probability, qualitative_evaluations=_evaluations(said), **shared)


def _sides(out: Outgoing, box: Box) -> list[sr.Measurement]:
    image = out.signed.images[box.image]
    scale, unit = (image.facts.spacing.millimetres, "mm") if image.facts.spacing else (1, "px")
    sides = ((_WIDTH, (box.x2 - box.x1) * image.width), (_HEIGHT, (box.y2 - box.y1) * image.height))
    return [_number(name, pixels * scale, unit) for name, pixels in sides]


def _measurements(out: Outgoing) -> Iterator[Any]:
    for number, (line, length, unit) in enumerate(out.signed.lengths, 1):
        if line.image in out.sources:
            source = sr.SourceImageForRegion.from_source_image(out.sources[line.image])
            ends = sr.CoordinatesForMeasurement(
                "POLYLINE", out.pixels(line.image, [(line.x1, line.y1), (line.x2, line.y2)]), source
            )
            measured = sr.Measurement(_LENGTH, round(length, 1), _UNITS[unit], referenced_coordinates=[ends])
            yield _group(out, line.image, f"Reader's ruler {number}", measurements=[measured])
    for place, ratio in out.signed.ratios.items():
        if place in out.sources:
            ratios = [_number(_own("Cardiothoracic ratio"), ratio, "")]
            yield _group(out, place, f"Reader's cardiothoracic ratio on image {place + 1}", measurements=ratios)


def _whole_film(out: Outgoing) -> Any:
    rest = _VERDICTS[Verdict.ABSENT] if out.signed.signature.latest.nothing_else else _own("not assessed")
    return _group(
        out, 0, f"{RESEARCH}. Not a medical device.", qualitative_evaluations=_evaluations({"Other findings": rest})
    )


def _group(out: Outgoing, place: int, label: str, **content: Any) -> Any:
    sources = [sr.SourceImageForMeasurementGroup.from_source_image(out.sources[place])]
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(out.uid(label), label), source_images=sources, **content
    )


def _evaluations(said: dict[str, Code]) -> list[sr.QualitativeEvaluation]:
    return [sr.QualitativeEvaluation(_own(name), value) for name, value in said.items()]


def _number(name: Code, value: float, unit: str) -> sr.Measurement:
    return sr.Measurement(name, round(value, 1 if unit else 3), _UNITS[unit])


def _own(meaning: str) -> Code:
    text = meaning.replace("\\", "/").encode()[:64].decode(errors="ignore")
    return Code(hashlib.sha256(meaning.encode()).hexdigest()[:8].upper(), _OWN_SCHEME, text)
