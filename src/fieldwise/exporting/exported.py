"""What an export says of itself."""

from dataclasses import dataclass

from fieldwise.forecasting.caps import Cap

MOST_LOSS = 0.005


@dataclass(frozen=True)
class Fidelity:
    """How an ONNX file compares with the full model, on rows that it did not learn from."""

    rows: int
    are_real: bool
    """False if the field's rows were too few, so that synthetic ones stood in."""
    agreement: float
    reject_agreement: float
    """The shares of rows that get the same decision, and that both or neither reject."""
    loss: float
    """The accuracy that the other decisions lose, by the full model's probabilities."""
    is_accuracy: bool
    """False if each error is weighed by the costs, caps or metric, on a scale where the mean error is one."""

    def __str__(self) -> str:
        rows = f"{self.rows:,} {'field' if self.are_real else 'synthetic'} rows that it did not learn from"
        measure = "of accuracy" if self.is_accuracy else "with errors weighed by the costs, caps or metric"
        return (
            f"It agrees with the full model on {self.agreement:.1%} of {rows}, and on whether to reject "
            f"{self.reject_agreement:.1%}. That is expected to cost {100 * self.loss:.2f} points {measure}."
        )


@dataclass(frozen=True)
class Exported:
    """What an ONNX file holds, and how well it imitates the model. It prints as a few sentences."""

    fidelity: Fidelity
    caps: tuple[Cap, ...]
    """A cap is `assured` only if it was set anew for the file, on audit rows that the model was not taught."""
    categories: dict[str, int]
    withheld: dict[str, int]
    """For each column of categories, how many the file names, and how many are too rare for that."""
    min_count: int
    sources: tuple[str, ...]
    """Those that it names, as they have a model of their own."""
    encoders: dict[str, str]
    """For each column of texts or images, the encoder whose vectors it takes."""

    def __str__(self) -> str:
        names = ["the columns", "the classes"]
        names += [_counted(self.categories)] * any(self.categories.values())
        names += [f"{len(self.sources)} of the sources"] * bool(self.sources)
        holds = f"It holds no row. It names {', '.join(names[:-1])} and {names[-1]}."
        takes = [f"For {name!r} it takes the vectors of {encoder}." for name, encoder in self.encoders.items()]
        return "\n".join([str(self.fidelity), *map(_assurance, self.caps), f"{holds} {self._rare}".strip(), *takes])

    @property
    def refusal(self) -> str | None:
        """Why it is not fit to ship, and what to do."""
        if self.fidelity.loss <= MOST_LOSS:
            return None
        rare = f" {self._rare} If they are no secret, lower --min-count." * bool(self._rare)
        return (
            f"Nothing was written: the ONNX model would lose over half a point. {self.fidelity}{rare} "
            "Give it more of the field's rows to learn from (--field), or export the whole model (--format mlflow)."
        )

    @property
    def _rare(self) -> str:
        left_out = f"It leaves out {_counted(self.withheld)}, seen in fewer than {self.min_count} rows."
        return left_out if any(self.withheld.values()) else ""


def _counted(counts: dict[str, int]) -> str:
    columns, total = [repr(name) for name, count in counts.items() if count], sum(counts.values())
    where = columns[0] if len(columns) == 1 else f"{len(columns)} columns"
    return f"{total:,} categor{'y' if total == 1 else 'ies'} of {where}"


def _assurance(cap: Cap) -> str:
    if cap.assured:
        return f"Checked again for this file: {str(cap)[0].lower()}{str(cap)[1:]}"
    rows = f"“{cap.name}”" if cap.kind == "miss" else "other classes"
    return (
        f"The cap applies, but its assurance is withdrawn: it is not assured that {cap.claim}. That takes "
        f"{cap.rows_needed:,} audit rows of {rows} that the model was not taught (--audit), and there are {cap.rows:,}."
    )
