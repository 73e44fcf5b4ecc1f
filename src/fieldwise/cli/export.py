"""The command that writes a model for production."""

from pathlib import Path
from typing import Annotated

import typer

from fieldwise.cli.options import Encoder, Encoding, Groups, given
from fieldwise.cli.terminal import Terminal


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.fieldwise from `run`, or from `save`.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file to write, such as model.onnx, or a folder.")],
    format: Annotated[str, typer.Option(metavar="NAME", help="onnx for one file, or mlflow for a folder.")] = "onnx",
    field: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More of the field's rows, to learn from and to test on.")
    ] = None,
    audit: Annotated[
        str | None, typer.Option(metavar="COL", help="A column of --field with new labels on a random sample.")
    ] = None,
    min_count: Annotated[
        int, typer.Option(metavar="N", min=1, help="An ONNX file names only the categories that N rows have.")
    ] = 10,
    groups: Groups = None,
    encoder: Encoder = None,
    encoding: Encoding = None,
) -> None:
    """Write a model as ONNX or for MLflow.

    The ONNX file is a small network that imitates the model, with its costs, caps and rejects. It holds no row, and
    is refused if it would lose over half a point. The MLflow model is the whole model, with the rows that it holds.
    """
    arguments = given(locals())
    from fieldwise.jobs.export.command import export_file

    print(export_file(listener=Terminal(), **arguments))
