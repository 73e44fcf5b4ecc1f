"""Orders with numbers, categories and missing values, and exports that train briefly."""

import numpy as np
import pandas as pd
import pytest

import fieldwise
from fieldwise.exporting import distillation, graph


@pytest.fixture(scope="session")
def orders():
    def draw(n, seed, drift=0.0):
        rng = np.random.default_rng(seed)
        y = rng.choice(3, n, p=[0.5, 0.35, 0.15])
        shop = np.array(["web", "Phone", "till"])[np.where(rng.random(n) < 0.6, y, rng.integers(3, size=n))]
        rows = pd.DataFrame(
            {"amount": np.exp(rng.normal(3 + y, 0.6)), "age": rng.normal(40 + 15 * (y == 1), 7) + drift}
        )
        rows = rows.assign(items=rng.poisson(2 + y), shop=shop)
        return rows.mask(rng.random(rows.shape) < [0, 0.1, 0, 0.03]), np.array(["fine", "late", "fraud"])[y]

    return draw


@pytest.fixture(scope="session")
def model(orders):
    return fieldwise.FieldClassifier().fit(*orders(300, 0)).adapt(orders(1500, 1, drift=25)[0])


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(distillation, "EFFORTS", [distillation.Effort(32, 20_000, 1000, 0.03, 0.0)])


@pytest.fixture
def shipped(brief, tmp_path):
    """Exports a model to model.onnx. Gives what was said of that, and a function that decides rows with it."""

    def ship(model, *args, **options):
        exported = fieldwise.export(model, tmp_path / "model.onnx", *args, **options)
        content = (tmp_path / "model.onnx").read_bytes()
        return exported, lambda X, **cells: graph.run(content, fieldwise.onnx_inputs(model, X) | cells)

    return ship
