import numpy as np
import pytest

from fieldwise import FieldClassifier
from fieldwise.adaptation.diagnosis import Diagnosis


@pytest.mark.parametrize(
    ("share", "interval", "moved"),
    [
        (0.04, (0.01, 0.099), "nothing"),
        (0.04, (0.02, 0.06), "shares"),
        (0.22, (0.08, 0.35), "nothing"),
        (0.22, (0.15, 0.30), "shares"),
        (0.31, (0.08, 0.50), "shares"),
        (0.14, (0.13, 0.15), "nothing"),
    ],
)
def test_only_a_plain_change_of_share_overrules_the_diagnosis(share, interval, moved):
    before = np.array([0.1, 0.9])
    weights = {"nothing": 0.9, "shares": 0.1, "population": 0.0, "classes": 0.0}
    unmoved = Diagnosis("nothing", weights, (), (), (), before, before, 0.0)
    low, high = interval

    shown = unmoved.with_shares(np.array([share, 1 - share]), np.array([[low, high], [1 - high, 1 - low]]))

    assert shown.moved == moved
    assert max(shown.explanations, key=shown.explanations.get) == moved


def test_the_model_s_own_diagnosis_agrees_with_its_shares(crop_frame):
    field, truth = crop_frame(300, seed=1)
    model = FieldClassifier(priors=[90, 5, 5]).fit(*crop_frame(90))
    field = field[(truth == "barley") | (np.arange(300) < 18)]
    assert model.adapt(field).diagnosis_.moved == "shares"
    assert model.diagnosis_.explanations["nothing"] > 0
