"""What the two networks are trained for."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import norm

from fieldwise.forecasting.uncertainty import NORMAL_SCORES
from fieldwise.meta import network
from training.examples import Example
from training.tasks import UNMOVED

_ROWS = 160
_SHARPNESS = 10  # a probability to this power stands in for a decision, which has no gradient
_UNMOVED_EXTRA = 1.0
_FEW_ROWS = 30  # a field of so many counts half


@dataclass(frozen=True)
class WeighingLoss:
    """The Brier score and the log loss, which are proper, and lesser terms for the decisions."""

    log_loss: float = 0.5
    shares: float = 1.0
    """The log loss of the mean probabilities, on which a rare class's costs and the forecast shares rest."""
    biases: float = 0.03
    """A lasso on the class weights. A candidate's own are more exact, so it should be preferred."""
    by_labels: float = 0.35
    """A task counts by its labels to this power. With many, the gains are small, but users expect them to be exact."""
    accuracy: float = 0.8
    recall: float = 0.3
    """The mean over the classes, so that no correction loses one. Where nothing has moved, it would only bias them."""
    harm: float = 3.0
    tolerance: float = 0.015
    """Falling behind the first candidate's accuracy by more than the second counts so many times over."""

    def __call__(self, parameters: dict, inputs: torch.Tensor, examples: list[Example]) -> torch.Tensor:
        proba, truth = _some_rows(examples)
        outputs = network.weighing_outputs(parameters, inputs, torch)
        weights = network.candidate_weights(outputs, torch)
        mixed = torch.einsum("mtc,tckr->mtkr", weights, proba)
        may_change = torch.tensor([[not each.shares_given] for each in examples])
        power, class_logs = network.calibration(outputs, weights, mixed.mean(dim=-1), may_change, torch)
        logits = power[..., None] * (mixed + 1e-6).log() + class_logs[..., None]
        final, n_classes = logits.softmax(dim=-2), proba.shape[2]
        brier = (final - truth).square().sum(dim=-2).mean(dim=-1)
        log_loss = -(((final * truth).sum(dim=-2) + 0.01 / n_classes).log() * truth.sum(dim=-2)).mean(dim=-1)

        def found(logs: torch.Tensor) -> torch.Tensor:
            return ((_SHARPNESS * logs).softmax(dim=-2) * truth).sum(dim=-1)

        right, counts = found(logits), truth.sum(dim=-1)
        accuracy, before = right.sum(dim=-1) / _ROWS, found((proba[:, 0] + 1e-6).log()).sum(dim=-1) / _ROWS
        recall = (right / (counts + 1)).sum(dim=-1) / (counts / (counts + 1)).sum(dim=-1).clamp(min=0.5)
        trust = torch.tensor([len(each.truth) / (len(each.truth) + _FEW_ROWS) for each in examples])
        harm = trust * (before - accuracy - self.tolerance).relu()
        moved = torch.tensor([each.kind not in UNMOVED and each.caller != "teach" for each in examples])
        decisions = self.harm * harm - self.accuracy * accuracy - self.recall * moved * recall
        shares = -(counts / _ROWS * (final.mean(dim=-1) + 0.002).log()).sum(dim=-1)
        biases = network.class_biases((weights[..., None, None] * outputs).sum(dim=-3), torch).abs().mean(dim=-1)
        labels = torch.tensor([each.labels / 100 for each in examples])
        proper = brier + self.log_loss * log_loss + self.shares * shares
        return trust * _commonness(examples) * labels**self.by_labels * (proper + self.biases * biases + decisions)


def _commonness(examples: list[Example]) -> torch.Tensor:
    """A draw has several shifted fields and one that is like its labelled rows. Users meet that one more often."""
    return torch.tensor([1 + _UNMOVED_EXTRA * (each.kind in UNMOVED and each.is_a_sample) for each in examples])


def _some_rows(examples: list[Example]) -> tuple[torch.Tensor, torch.Tensor]:
    """Tasks by candidates by classes by rows, and the one-hot truth."""
    start = int(torch.randint(10**6, ()))
    rows = [(start + np.arange(_ROWS)) % len(each.truth) for each in examples]
    proba = torch.from_numpy(np.array([each.proba.take(own, axis=1) for each, own in zip(examples, rows, strict=True)]))
    truth = torch.from_numpy(np.array([each.truth[own] for each, own in zip(examples, rows, strict=True)]))
    return proba.mT.contiguous().float(), (truth[:, None] == torch.arange(proba.shape[-1])[:, None]).float()


@dataclass
class Result(Example):
    """An example once it is weighed and decided. Its table has the features of the result too."""

    pooling: np.ndarray | None = None
    confidence: float = 0.0
    accuracy: float = 0.0


def with_luck(angles: torch.Tensor, results: list[Result]) -> torch.Tensor:
    """The quantiles for each task's own number of rows, whose luck has a known spread on the arcsine scale."""
    scores, median = torch.tensor(NORMAL_SCORES, dtype=torch.float32), angles[..., [len(NORMAL_SCORES) // 2]]
    luck = torch.tensor([[1 / (4 * len(each.truth))] for each in results]) * scores**2
    return median + scores.sign() * ((angles - median).square() + luck + 1e-9).sqrt()


def pinball_loss(parameters: dict, inputs: torch.Tensor, results: list[Result]) -> torch.Tensor:
    """Summed over a pair of quantiles, it is the interval score. The tails are weighted to count as the middle does."""
    pooling = torch.from_numpy(np.array([each.pooling for each in results]))
    confidence, accuracy = torch.tensor([[float(each.confidence), float(each.accuracy)] for each in results]).T
    angles = with_luck(network.accuracy_angles(parameters, inputs, pooling, confidence, torch), results)
    levels, density = (torch.tensor(each(NORMAL_SCORES), dtype=torch.float32) for each in (norm.cdf, norm.pdf))
    errors = accuracy.sqrt().arcsin()[:, None] - angles
    errors = torch.where((accuracy[:, None] == 1) & (errors < 0), 0.1 * errors, errors)  # beyond 100% is 100%
    losses = (errors * (levels - (errors < 0).float()) / (density + 0.03)).mean(dim=-1)
    # Without this, the fields that nobody could forecast would drown those in which a narrow interval has to hold.
    return _commonness(results) * losses / (0.1 + (angles[..., -3] - angles[..., 2]).detach()).sqrt()
