"""Set up, train and store an ensemble of the meta-model's networks. Each member leaves out a fold of the data sets."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from fieldwise.meta import network
from fieldwise.meta.model import MetaModel, Network
from training.examples import Example

MEMBERS, WIDTH = 4, 40
_BATCH, _BATCHES_A_STEP = 24, 4


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float = 6e-3
    decay: float = 0.5
    dropout: float = 0.1
    noise: float = 0.07
    """Both act on the features, so that no data set is known by a few of them."""


def fold_of(example: Example) -> int:
    """The member that does not learn from it."""
    return zlib.crc32(example.data.encode()) % MEMBERS


def member(ensemble: Network, number: int) -> Network:
    return replace(ensemble, parameters={name: cells[[number]] for name, cells in ensemble.parameters.items()})


def untrained(examples: Sequence[Example], heads: dict[str, int], seed: int) -> Network:
    """With each feature's scale in these examples. `heads` are further layers with their widths."""
    rng, names = np.random.default_rng(seed), sorted({name for each in examples for name in each.names})
    cells = np.full((len(examples), len(names)), np.nan, np.float32)
    for row, each in zip(cells, examples, strict=True):
        row[np.searchsorted(names, each.names)] = each.table[tuple(map(rng.integers, each.table.shape[:2]))]
    known = np.isfinite(cells)
    cells = np.ma.array(cells, mask=~known)
    flagged = np.sort(np.unique(np.packbits(known, axis=0), axis=1, return_index=True)[1])
    shapes = {"in": (len(names) + len(flagged), WIDTH)}
    shapes |= {f"block {n} {layer}": (WIDTH, WIDTH) for n in range(network.BLOCKS) for layer in network.BLOCK_LAYERS}
    shapes |= {name: (WIDTH, width) for name, width in heads.items()}
    parameters = {name: rng.uniform(-1, 1, (MEMBERS, *shape)) / np.sqrt(shape[0]) for name, shape in shapes.items()}
    parameters["head"] *= 0
    for name in (name for name in shapes if name.endswith(("in", "own", "out", "result", "head"))):
        parameters[f"{name} biases"] = np.zeros((MEMBERS, 1, shapes[name][1]))
    centres, scales = (np.float32(each) for each in (cells.mean(axis=0).filled(0), cells.std(axis=0).filled(1) + 0.01))
    return Network(names, centres, scales, flagged, {name: np.float32(each) for name, each in parameters.items()})


class Bucket:
    """Examples of one caller and one shape, which go through a network together."""

    def __init__(self, examples: list[Example], ensemble: Network) -> None:
        self.examples, inputs = examples, []
        for each in examples:
            table = np.full((*each.table.shape[:2], len(ensemble.features)), np.nan, np.float32)
            table[..., np.searchsorted(ensemble.features, each.names)] = each.table
            inputs.append(ensemble.inputs(table).astype(np.float16))
        used = np.flatnonzero(np.any([each.any(axis=(0, 1)) for each in inputs], axis=0))
        self.used, self.inputs = torch.tensor(used), torch.tensor(np.array([each[..., used] for each in inputs]))
        self.is_feature = self.used < len(ensemble.features)
        self.learns = torch.tensor([fold_of(each) for each in examples]) != torch.arange(MEMBERS)[:, None]


Loss = Callable[[dict[str, torch.Tensor], torch.Tensor, list[Example]], torch.Tensor]
"""From the parameters, and some examples and their inputs, to members by examples."""


def train(ensemble: Network, examples: Sequence[Example], loss: Loss, schedule: Schedule, seed: int) -> Network:
    """By AdamW, with a rate that rises and then falls."""
    rng, grouped = np.random.default_rng(seed), defaultdict(list)
    torch.manual_seed(seed)
    for each in examples:
        grouped[each.caller, *each.table.shape[:2]].append(each)
    buckets = [Bucket(own, ensemble) for own in grouped.values()]
    parameters = {name: torch.tensor(cells, requires_grad=True) for name, cells in ensemble.parameters.items()}
    optimiser = torch.optim.AdamW(parameters.values(), schedule.rate, weight_decay=schedule.decay, fused=True)
    batches = [batch for _ in range(schedule.epochs) for batch in _epoch(buckets, rng)]
    for number, (bucket, rows) in enumerate(batches, 1):
        inputs = bucket.inputs[rows].float()
        shape = len(rows), 1, 1, inputs.shape[-1]
        kept = torch.where(bucket.is_feature, (torch.rand(shape) > schedule.dropout) / (1 - schedule.dropout), 1)
        inputs = inputs * kept + schedule.noise * torch.randn(shape) * bucket.is_feature
        own = parameters | {"in": parameters["in"].index_select(1, bucket.used)}
        losses = loss(own, inputs, [bucket.examples[row] for row in rows]) * bucket.learns[:, rows]
        (losses.sum() / _BATCH / _BATCHES_A_STEP).backward()
        if number % _BATCHES_A_STEP == 0:
            done = number / len(batches)
            optimiser.param_groups[0]["lr"] = schedule.rate * min(done / 0.05, (1 - done) / 0.95)
            torch.nn.utils.clip_grad_norm_(parameters.values(), 0.5)
            optimiser.step()
            optimiser.zero_grad()
    return replace(ensemble, parameters={name: each.detach().numpy() for name, each in parameters.items()})


def _epoch(buckets: list[Bucket], rng: np.random.Generator) -> list[tuple[Bucket, np.ndarray]]:
    sizes = [len(bucket.examples) for bucket in buckets]
    parts = (np.array_split(rng.permutation(size), -(-size // _BATCH)) for size in sizes)
    batches = [(bucket, rows) for bucket, own in zip(buckets, parts, strict=True) for rows in own]
    return [batches[number] for number in rng.permutation(len(batches))]


def save(model: MetaModel | dict[str, Network], path: Path) -> None:
    """In half precision, which is finer than anything that the networks learned."""
    arrays = {}
    for name, part in (model if isinstance(model, dict) else vars(model)).items():
        own = vars(part) | {layer: cells.astype(np.float16) for layer, cells in part.parameters.items()}
        arrays |= {f"{name}/{key}": cells for key, cells in own.items() if key != "parameters"}
    np.savez_compressed(path, **arrays)
