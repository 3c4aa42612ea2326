"""TorchXRayVision's classifiers, which the extra `xrv` installs."""

import hashlib
from dataclasses import replace

import numpy as np
import torch
from PIL import ImageOps
from PIL.Image import Image

from cxmind.errors import ModelError
from cxmind.models.detectors.activation import feature_maps, heat_maps
from cxmind.models.detectors.detector import Detector
from cxmind.models.loading.base import failure
from cxmind.models.loading.hardware import pick_device
from cxmind.models.model import Detections
from cxmind.models.options import ModelOptions
from cxmind.reasoning.vocabulary import Vocabulary

DEFAULT = "densenet121-res224-all"
_NOTE = "Its scores are not probabilities: each is scaled so that its authors' operating point lies at 0.5."


class XrvDetector(Detector):
    def __init__(self, name: str, network: torch.nn.Module, side: int, vocabulary: Vocabulary) -> None:
        self._network, self._side, self._device = network.eval(), side, next(network.parameters()).device
        is_trained = ~torch.isnan(network.get_buffer("op_threshs"))  # an untrained head always gives 0.5
        self._labels = {index: label for index, label in enumerate(vars(network)["pathologies"]) if is_trained[index]}
        super().__init__(name, self._labels.values(), vocabulary, self._device.type.upper())
        self.about = replace(self.about, notes=(*self.about.notes, _NOTE))

    @torch.inference_mode()
    def predict(self, film: Image) -> Detections:
        """Return the scores and heat maps for the film's centre square, with pixels scaled from -1024 to 1024."""
        pixels = np.asarray(ImageOps.fit(film.convert("L"), (self._side, self._side)), np.float32)
        with feature_maps(self._network) as maps:
            scores = self._network(torch.from_numpy((2 * pixels / 255 - 1) * 1024)[None, None].to(self._device))[0]
        heat = heat_maps(self._network, maps, self._labels, (min(film.size) / film.width, min(film.size) / film.height))
        return Detections({label: float(scores[index]) for index, label in self._labels.items()}, heat=heat)

    def fingerprint(self) -> str:
        weights = (one.cpu().numpy().tobytes() for one in self._network.state_dict().values())
        return hashlib.sha256(b"".join(weights)).hexdigest()


def open_xrv(weights: str, options: ModelOptions, vocabulary: Vocabulary) -> XrvDetector:
    try:
        from torchxrayvision import models
    except ImportError:
        raise ModelError("TorchXRayVision is not installed. Install it with: pip install '.[xrv]'") from None
    weights = weights or DEFAULT
    is_resnet = weights.startswith("resnet")
    try:
        network = (models.ResNet if is_resnet else models.DenseNet)(weights=weights)
    except Exception as error:  # it raises a bare Exception for an unknown name, and passes on those of its download
        raise failure(f"TorchXRayVision's {weights} could not be loaded", error) from error
    return XrvDetector(f"xrv:{weights}", network.to(pick_device(options.device)), 512 if is_resnet else 224, vocabulary)
