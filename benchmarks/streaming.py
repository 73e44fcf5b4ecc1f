"""Time `fieldwise run` on a very long field and measure its peak memory, on one machine and on a Dask cluster.

    python benchmarks/streaming.py --rows 100000000

The cluster has two workers of one thread on this machine. Both runs must write the same files.
100M rows need 10 GB of disk.
"""

import argparse
import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

CLASSES, LABELLED, BATCH, SHIFT = 5, 1000, 500_000, 0.3
COMPARED = ("decisions.csv", "to_label.csv", "summary.json")
ENVIRONMENT = dict(os.environ)  # a local cluster limits the threads in this process's, and a fit's last digits follow
BYTES = 1 if sys.platform == "darwin" else 1024  # in the unit of ru_maxrss


def write_rows(path: Path, n_rows: int, n_columns: int, is_field: bool) -> None:
    """Gaussian classes. The field has moved in every column, and has no labels."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    means = 3 * np.random.default_rng(0).normal(size=(n_columns, CLASSES)) / np.sqrt(n_columns)
    rng, names = np.random.default_rng(n_rows), [f"x{j}" for j in range(n_columns)] + ["label"] * (not is_field)
    schema = pa.schema([(name, pa.int64() if name == "label" else pa.float64()) for name in names])
    if path.suffix == ".csv":
        writer = pyarrow.csv.CSVWriter(path, schema)
    else:
        writer = pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False)
    with writer:
        for start in range(0, n_rows, BATCH):
            labels = rng.integers(CLASSES, size=min(BATCH, n_rows - start))
            values = (means[:, labels] + SHIFT * is_field + rng.normal(size=(n_columns, len(labels)))).round(4)
            writer.write_table(pa.table([*values, labels][: len(names)], schema=schema))


def measure(name: str, labelled: Path, field: Path, *options: str) -> list[str]:
    """Print a run's costs, and return the digests of its outputs."""
    out, start = field.parent / "out", time.perf_counter()
    command = [sys.executable, "-m", "fieldwise", "run", labelled, field, "--label", "label", "--out", out, *options]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT).pid, 0)
    if status:
        sys.exit("fieldwise run failed")
    wall, cpu, peak = time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * BYTES / 1e9
    rows = json.loads((out / "summary.json").read_bytes())["rows"]["field"]
    print(f"{name}: {rows:,} rows in {wall:.0f} s, with {cpu:.0f} s of CPU and at most {peak:.2f} GB")
    digests = []
    for file in COMPARED:
        with (out / file).open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
        print(f"  {file:<14}{digests[-1][:16]}", flush=True)
    shutil.rmtree(out)
    return digests


def on_cluster(labelled: Path, field: Path) -> list[str]:
    import dask
    from distributed import Client

    # Dask's own threshold makes glibc hand every array back to the system, which doubles the workers' time.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        digests = measure("on two workers", labelled, field, "--scheduler", client.scheduler.address)
        for usage in client.run(resource.getrusage, resource.RUSAGE_SELF).values():
            print(f"  a worker: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss * BYTES / 1e9:.2f} GB")
    return digests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--columns", type=int, default=8)
    parser.add_argument(
        "--format", choices=["parquet", "csv"], default="parquet", help="only Parquet goes to a cluster"
    )
    parser.add_argument("--scratch", type=Path, help="a folder for the files (default: the temporary one)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        labelled, field = Path(folder, "labelled.csv"), Path(folder, f"field.{options.format}")
        with ProcessPoolExecutor(1) as other:  # a child's peak memory would otherwise start from this process's
            other.submit(write_rows, labelled, LABELLED, options.columns, is_field=False).result()
            other.submit(write_rows, field, options.rows, options.columns, is_field=True).result()
        digests = measure("on one machine", labelled, field)
        if options.format == "parquet" and on_cluster(labelled, field) != digests:
            sys.exit("The outputs differ.")


if __name__ == "__main__":
    main()
