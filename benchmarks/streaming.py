"""Time `fieldwise run` and `predict` on fields of growing size, and measure their peak memory."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

COLUMNS, CLASSES, LABELLED, BATCH = 32, 8, 1000, 100_000


def write_rows(path: Path, n_rows: int, shift: float) -> None:
    """Gaussian classes with their labels, moved by `shift` in every column."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    means = 0.6 * np.random.default_rng(0).normal(size=(CLASSES, COLUMNS))
    rng, names = np.random.default_rng(n_rows), [f"x{j}" for j in range(COLUMNS)]
    schema = pa.schema([*((name, pa.float64()) for name in names), ("label", pa.int64())])
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with kind(path, schema) as writer:
        for start in range(0, n_rows, BATCH):
            labels = rng.integers(CLASSES, size=min(BATCH, n_rows - start))
            values = (means[labels] + shift + rng.normal(size=(len(labels), COLUMNS))).round(4)
            writer.write_table(pa.table([*values.T, labels], schema=schema))


def make(path: Path, n_rows: int, shift: float) -> None:
    """Write in another process: a child's peak memory would otherwise start from this one's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_rows, path, n_rows, shift).result()


def measure(*arguments: object) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fieldwise", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"fieldwise {arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{time.perf_counter() - start:8.1f} {usage.ru_utime + usage.ru_stime:8.1f} {peak / 1e9:8.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000], help="field sizes")
    parser.add_argument("--formats", nargs="+", choices=["parquet", "csv"], default=["parquet", "csv"])
    parser.add_argument(
        "--scratch", type=Path, help="a folder with 3 GB free for 10M rows (default: the temporary one)"
    )
    options = parser.parse_args()
    print(f"{'command':<8} {'format':<8} {'rows':>11} {'wall s':>8} {'CPU s':>8} {'peak GB':>8} {'accuracy':>9}")
    for n_rows in options.rows:
        for format in options.formats:
            with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
                labelled, field, out = (
                    Path(folder, "labelled.csv"),
                    Path(folder, f"field.{format}"),
                    Path(folder, "out"),
                )
                make(labelled, LABELLED, shift=0)
                make(field, n_rows, shift=0.3)
                cost = measure("run", labelled, field, "--label", "label", "--out", out)
                accuracy = json.loads((out / "summary.json").read_bytes())["truth"]["accuracy"]
                print(f"{'run':<8} {format:<8} {n_rows:>11,} {cost} {accuracy:>9.1%}", flush=True)
                cost = measure("predict", out / "model.fieldwise", field, "--out", out / "again.csv")
                print(f"{'predict':<8} {format:<8} {n_rows:>11,} {cost}", flush=True)


if __name__ == "__main__":
    main()
