"""The sampled field rows, ready to be taught."""

from dataclasses import dataclass
from functools import cached_property, partial

from fieldwise.adaptation.adapt import Adaptation, padded
from fieldwise.adaptation.candidates import Candidates
from fieldwise.core.arrays import Array
from fieldwise.core.derived import Caching
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.frozen.pool import Frozen
from fieldwise.teaching.kernel import ErrorKernels, KernelRows
from fieldwise.teaching.screen import Screen

_USUAL_SPREAD = 0.55


@dataclass(frozen=True)
class FieldSample(Caching):
    """What does not depend on the answers. It is worked out on first use, and serves every round."""

    frozen: Frozen
    adaptation: Adaptation

    def rule_proba(self, values: Array) -> Array:
        return map_rows_in_blocks(partial(self.adaptation.rule.proba, self.frozen), values)

    def points(self, values: Array) -> Array:
        return self.adaptation.rule.points(self.frozen, values)

    def describe(self, values: Array) -> KernelRows:
        return self.kernels.describe(values, self.rule_proba(values))

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.adaptation.embedding.encoding, self.values, self.proba)

    @cached_property
    def values(self) -> Array:
        return padded(self.adaptation.field, self.frozen)

    @cached_property
    def proba(self) -> Array:
        return self.rule_proba(self.values)

    @cached_property
    def kernels(self) -> ErrorKernels:
        weighed = self.adaptation.weighed
        return ErrorKernels(self.adaptation.embedding, self.values, self.proba, weighed.graph if weighed else None)

    @cached_property
    def candidates(self) -> tuple[Candidates, Array]:
        return self.adaptation.candidates(self.frozen)

    @property
    def noise(self) -> float:
        """A label says little of its neighbours where classes overlap, and less if the rule is in little doubt."""
        sureness = max(_USUAL_SPREAD / self.adaptation.uncertainty.accuracy, 1.0)
        return 0.04 + 2 * (1 - self.frozen.accuracy) * sureness**2
