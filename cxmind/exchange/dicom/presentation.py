"""A greyscale presentation state: one image as the reader first saw it, with its boxes and rulers."""

from fractions import Fraction

import numpy as np
from highdicom import VOILUT, ModalityLUTTransformation, PresentationLUTTransformation, pr
from pydicom import Dataset

from cxmind import VERSION
from cxmind.cases.store.cases import load_display, load_source_display
from cxmind.exchange.dicom.common import PRODUCT, RESEARCH, Outgoing
from cxmind.imaging.dicom.values import lut_item
from cxmind.imaging.radiograph import Curve, VoiWindow
from cxmind.reasoning.checkpoints import Verdict


def presentation_state(out: Outgoing, place: int) -> Dataset:
    source, image, layer = out.sources[place], out.signed.images[place], pr.GraphicLayer("FINDINGS", 1)
    shapes, texts = [], [_text(f"{RESEARCH}. Not a medical device.", (0, 0))]
    for judged, box in ((one, box) for one in out.signed.judgements for box in one.boxes if box.image == place):
        shapes.append(pr.GraphicObject("POLYLINE", outline := out.outline(box), "PIXEL"))
        who = "drawn by the reader" if judged.boxed_by_reader else "the model's box"
        texts.append(
            _text(f"{judged.finding}{'?' if judged.verdict is Verdict.UNSURE else ''} ({who})", tuple(outline[0]))
        )
    for measured in (one for one in out.signed.measured if one.image == place):
        shapes += [pr.GraphicObject("POLYLINE", out.line(line), "PIXEL") for line in measured.lines]
        texts.append(_text(measured.figure, tuple(out.line(measured.lines[0])[1])))
    display = load_display(out.workspace, image)
    slope, intercept = source.get("RescaleSlope") or 1, source.get("RescaleIntercept") or 0
    state = pr.GrayscaleSoftcopyPresentationState(
        [source],
        manufacturer_model_name=PRODUCT,
        software_versions=VERSION,
        device_serial_number=out.uid("device"),
        content_label="RESEARCH",
        content_description=RESEARCH,
        content_creator_name=out.person,
        graphic_annotations=[pr.GraphicAnnotation([source], layer, graphic_objects=shapes or None, text_objects=texts)],
        graphic_layers=[layer],
        modality_lut_transformation=ModalityLUTTransformation(float(intercept), float(slope), "US"),
        voi_lut_transformations=[_transformation(display.windows[0])],
        presentation_lut_transformation=PresentationLUTTransformation("INVERSE" if display.inverted else "IDENTITY"),
        **out.identifiers("boxes", place),
    )
    aspect = Fraction(image.height * source.Columns, image.width * source.Rows).limit_denominator(1000)
    state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio = list(aspect.as_integer_ratio())
    state.BodyPartExamined = "CHEST"
    state.update(Dataset.from_json(load_source_display(out.workspace, image) or {}))
    if "ModalityLUTSequence" in state:
        del state.RescaleSlope, state.RescaleIntercept, state.RescaleType
    return out.stamp(state)


def _transformation(window: VoiWindow) -> pr.SoftcopyVOILUTTransformation:
    if window.curve is not Curve.TABLE:
        curve = "SIGMOID" if window.curve is Curve.SIGMOID else "LINEAR_EXACT"
        return pr.SoftcopyVOILUTTransformation(window.center, window.width, voi_lut_function=curve)
    lut = VOILUT(0, entries := np.array(window.table, np.uint16))
    lut.update(lut_item(round(window.center - window.width / 2), entries))  # highdicom refuses a negative first value
    return pr.SoftcopyVOILUTTransformation(voi_luts=[lut])


def _text(words: str, point: tuple[float, float]) -> pr.TextObject:
    return pr.TextObject(words.replace("\\", "/"), "PIXEL", anchor_point=point, anchor_point_visible=False)
