"""A plan in four panels: labels, mix, confusion and columns."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter, SymmetricalLogLocator

from fieldwise.core.arrays import Array
from fieldwise.planning import Estimate, Plan
from fieldwise.report.wording import short

_MOST_CLASSES = 12
_POINTS = 17


def plan_figure(plan: Plan) -> Figure:
    figure = Figure(figsize=(10, 8), layout="constrained")
    for axes, draw in zip(figure.subplots(2, 2).flat, (_labels, _confusion, _mix, _columns), strict=True):
        draw(axes, plan)
    figure.suptitle(f"What a pilot of {plan.now.labels:,} labels foretells for FieldClassifier, with 90% intervals")
    return figure


def _labels(axes: Axes, plan: Plan) -> None:
    sizes = _sizes(plan)
    _band(axes, sizes, [plan.forecast(int(size)).error for size in sizes], "C0", "forecast")
    now, floor = plan.now.error, plan.floor
    axes.errorbar(plan.now.labels, now.value, [[now.value - now.low], [now.high - now.value]], fmt="ko", label="pilot")
    axes.axhline(floor.value, color="grey", linestyle="--", label=f"floor: {floor:.0%}")
    if plan.needed:
        axes.axhline(plan.needed.target, color="C3", linestyle=":", label="target")
    axes.set(title="What more labels buy", ylabel="error", ylim=(0, None))
    axes.yaxis.set_major_formatter(lambda error, _: f"{100 * error:.3g}%")
    _finish_sizes(axes)


def _confusion(axes: Axes, plan: Plan) -> None:
    outlook = plan.outlook
    shown = np.sort(np.argsort(outlook.rates.diagonal(), kind="stable")[:_MOST_CLASSES])
    rates, names = outlook.rates[np.ix_(shown, shown)], [_name(plan, k) for k in shown]
    axes.imshow(np.sqrt(rates), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(rates >= 0.005):
        rate = outlook.rate(shown[row], shown[column])
        text = f"{rate:.0%}".replace(" (", "\n(") if len(shown) <= 4 else f"{100 * rate.value:.0f}"
        axes.text(column, row, text, ha="center", va="center", size=8, color="white" if rate.value > 0.4 else "black")
    axes.set_xticks(range(len(shown)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(shown)), names)
    which = "each class" if len(shown) == len(plan.classes) else "the hardest classes"
    axes.set(title=f"With {plan.labels:,} labels: % of {which}", xlabel="decided", ylabel="true")


def _mix(axes: Axes, plan: Plan) -> None:
    """The alarm class, or else the hardest, against the others in the field's proportions."""
    chosen = plan.classes == (plan.cap.alarm if plan.cap else plan.classes[plan.outlook.rates.diagonal().argmin()])
    code, shares = int(chosen.argmax()), np.linspace(0.02, 0.98, _POINTS)
    others = np.where(chosen, 0, plan.priors) / plan.priors[~chosen].sum()
    rates = [plan.alarm_rates(plan.classes[code], mix=share * chosen + (1 - share) * others) for share in shares]
    _band(axes, shares, [rate[0] for rate in rates], "C2", "detection")
    _band(axes, shares, [rate[1] for rate in rates], "C1", "false alarms")
    if plan.cap:
        axes.axhline(plan.cap.cap, color="C3", linestyle=":", label="cap")
        if plan.cap.alarm_labels:
            axes.axvline(plan.cap.alarm_labels / plan.labels, color="grey", linestyle="--", label="richest safe mix")
    axes.set(title="What the mix does", xlabel=f"share of {_name(plan, code)} among {plan.labels:,} labels")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    _legend(axes)


def _columns(axes: Axes, plan: Plan) -> None:
    sizes = _sizes(plan)
    _band(axes, sizes, [plan.columns_supported(int(size)) for size in sizes], "C4", "supported by a linear rule")
    axes.axhline(plan.pilot.n_columns, color="black", linestyle="--", label=f"the pilot's {plan.pilot.n_columns:,}")
    axes.set_yscale("symlog", linthresh=1, linscale=0.2)
    axes.set(title="How many columns the labels support", ylabel="columns", ylim=(0, None))
    axes.yaxis.set_major_locator(SymmetricalLogLocator(subs=(1, 3), linthresh=1, base=10))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    _finish_sizes(axes)


def _sizes(plan: Plan) -> Array:
    least = max(min(plan.now.labels // 2, plan.labels), len(plan.classes))
    return np.geomspace(least, max(plan.labels, 10 * plan.now.labels), _POINTS).round()


def _finish_sizes(axes: Axes) -> None:
    axes.set(xscale="log", xlabel="labels")
    wide = np.ptp(np.log10(axes.get_xlim())) > 2.5
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    _legend(axes)


def _legend(axes: Axes) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)


def _band(axes: Axes, x: Array, estimates: list[Estimate], colour: str, label: str) -> None:
    axes.plot(x, [each.value for each in estimates], color=colour, label=label)
    axes.fill_between(x, [each.low for each in estimates], [each.high for each in estimates], color=colour, alpha=0.18)


def _name(plan: Plan, code: int) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return short(plan.classes[code], 18).replace("$", r"\$")
