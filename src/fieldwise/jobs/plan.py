"""Plan the labelling from a pilot file, and draw the plan."""

from pathlib import Path
from typing import Any

from fieldwise import planning
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import refuse_other_content, refuse_overwrite, writing_files
from fieldwise.jobs.options import Options
from fieldwise.jobs.training import completed, read_training
from fieldwise.report.plan_picture import plan_figure

_SIGNATURE = "Made by fieldwise plan"


def plan(options: Options, out: Path, listener: Listener, **questions: Any) -> str:
    """Draw the plan in `out`, and return it in words. `questions` are further arguments of `fieldwise.plan`."""
    if out.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--out names the picture, so it must end in .png or .svg, as in {out / 'plan.png'}.")
    refuse_overwrite(out, [options.labelled])
    refuse_other_content(out, "a plan", lambda start: _SIGNATURE.encode() in start)
    if ("alarm" in questions) != ("max_false_alarms" in questions):
        raise InputError("Give --alarm and --max-false-alarms together.")
    table = read_training(completed(options))
    groups = table.groups(options.groups) if options.groups else None
    settings: dict[str, Any] = {"priors": options.priors, "unlabelled": None, "random_state": options.seed}
    settings["encoder"] = options.encoder
    settings["row_numbers"] = table.table.rows
    result = planning.plan(table.features, table.labels, groups=groups, kinds=table.kinds, **settings, **questions)
    left_out = table.left_out | result.model.columns_.left_out
    notes = [*table.notes, *(f"Left out {name!r}: {reason}." for name, reason in left_out.items())]
    if table.unlabelled_rows:
        notes.append(f"Rows with no label ({table.unlabelled_rows:,}) play no part.")
    with writing_files([out], [options.labelled], listener) as (scratch,):
        plan_figure(result).savefig(scratch, format=out.suffix[1:].lower(), dpi=100, metadata={"Creator": _SIGNATURE})
    return "\n\n".join(filter(None, [str(result), "\n".join(notes), f"Wrote {out}"]))
