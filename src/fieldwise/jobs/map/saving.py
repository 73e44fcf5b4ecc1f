"""A scene's model and its legend, to the records of the file format and back."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fieldwise import storage
from fieldwise.adaptation.diagnosis import Step
from fieldwise.field.classifier import FieldClassifier
from fieldwise.jobs.map.names import MODEL_KIND
from fieldwise.rasters.legend import Legend
from fieldwise.spatial.calibration import PixelCalibration
from fieldwise.spatial.features import Features
from fieldwise.spatial.model import SceneModel
from fieldwise.spatial.spectra import Spectra
from fieldwise.storage import Binding, Record

BINDING = Binding(
    {"legend": Legend, "pixel-features": Features, "spectra": Spectra, "step": Step, "verdict": PixelCalibration},
    {"verdict.favour": "decision_weights"},
)


def save_model(path: Path, model: SceneModel, legend: Legend) -> None:
    with TemporaryDirectory() as folder:
        model.classifier.save(inner := Path(folder, "classifier"))
        fields = vars(model) | {"classifier": np.fromfile(inner, np.uint8), "legend": legend}
    fields["verdict"] = fields.pop("calibration")
    storage.save(path, BINDING.record(Record(MODEL_KIND, fields)))


def load_model(path: Path) -> tuple[SceneModel, Legend]:
    def build(file: Record) -> tuple[SceneModel, Legend]:
        fields = {name: BINDING.build(value) for name, value in file.fields.items()}
        with TemporaryDirectory() as folder:
            fields["classifier"].tofile(inner := Path(folder, "classifier"))
            fields["classifier"] = FieldClassifier.load(inner)
        legend, fields["calibration"] = fields.pop("legend"), fields.pop("verdict")
        return SceneModel(**fields), legend

    return storage.load(path, MODEL_KIND, build)
