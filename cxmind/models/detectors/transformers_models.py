"""Any image classifier or object detector that transformers loads."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import torch
from PIL.Image import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification, AutoModelForObjectDetection

from cxmind.models.detectors.detector import Detector
from cxmind.models.fingerprints import weights_hash
from cxmind.models.loading.base import failure
from cxmind.models.loading.hardware import pick_device
from cxmind.models.model import Detections
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.vocabulary import Vocabulary

_MOST_PLACES = 4
_ANOTHER_PLACE = 0.6  # the least that a further box scores of its finding's best
_SAME_PLACE = 0.3  # the IoU from which the weaker of two boxes is dropped


class TransformersDetector(Detector):
    def __init__(
        self, version: ModelVersion, folder: Path, options: ModelOptions, vocabulary: Vocabulary, *, finds_boxes: bool
    ) -> None:
        self._version, self._finds_boxes, device = version, finds_boxes, pick_device(options.device)
        try:
            kind = AutoModelForObjectDetection if finds_boxes else AutoModelForImageClassification
            self._network = kind.from_pretrained(folder).to(device).eval()
            self._processor = AutoImageProcessor.from_pretrained(folder)
        except Exception as error:  # transformers raises all kinds for a model that it cannot build
            raise failure(f"{version.name} could not be loaded", error) from error
        self._labels: dict[int, str] = self._network.config.id2label
        super().__init__(version.name, self._labels.values(), vocabulary, device.type.upper())
        self.about = replace(self.about, version=replace(self.about.version, base=version.base))

    @torch.inference_mode()
    def predict(self, film: Image) -> Detections:
        output = self._network(**self._processor(film.convert("RGB"), return_tensors="pt").to(self._network.device))
        if not self._finds_boxes:
            # Findings are not exclusive, so only a model that says it was trained for one label a film gets a softmax.
            is_single = self._network.config.problem_type == "single_label_classification"
            probabilities = output.logits[0].softmax(0) if is_single else output.logits[0].sigmoid()
            return Detections({self._labels[index]: one for index, one in enumerate(probabilities.tolist())})
        (found,) = self._processor.post_process_object_detection(output, 0, [(film.height, film.width)])
        best, boxes = dict.fromkeys(self._labels.values(), 0.0), defaultdict[str, list[Box]](list)
        for score, index, corners in sorted(
            zip(*(found[part].tolist() for part in ("scores", "labels", "boxes")), strict=True), reverse=True
        ):
            own, box = boxes[label := self._labels[index]], Frame(*film.size).read(corners, label)
            best[label] = max(best[label], score)
            is_wanted = len(own) < _MOST_PLACES and score >= _ANOTHER_PLACE * best[label]
            if box and is_wanted and all(box.overlap(other) < _SAME_PLACE for other in own):
                own.append(box)
        return Detections(best, {label: tuple(own) for label, own in boxes.items()})

    def fingerprint(self) -> str:
        return weights_hash(self._version)
