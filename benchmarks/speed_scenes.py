"""The time and memory of `fieldwise map` on a large scene, beside the time that a forest takes to predict its pixels.

    python benchmarks/speed_scenes.py FOLDER [--side 10000] [--scene amazon]

The scene is ten bands of one in FOLDER (see scenes.py), mirrored out to that side, with 1% of noise. Its polygons lie
in one corner. The map's time is the whole command's. The forest has 100 trees and every core; it is timed on pixels
that are in memory, at most two million, and scaled.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from sklearn.ensemble import RandomForestClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--side", type=int, default=10_000)
parser.add_argument("--scene", default="amazon", choices=["amazon", "slovenia"])
parser.add_argument("--keep", type=Path, help="a folder in which to keep the scene and the results")
options = parser.parse_args()
source, side = options.folder / f"{options.scene}_sentinel2", options.side


def mirrored(positions, size):
    return np.minimum(positions % (2 * size), 2 * size - 1 - positions % (2 * size))


def write_scene(path, bands, place):
    rng, columns = np.random.default_rng(0), mirrored(np.arange(side), bands.shape[2])
    layout = {"dtype": "uint16", "tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 2, "bigtiff": "yes"}
    with rasterio.Env(GDAL_CACHEMAX=64), rasterio.open(path, "w", "GTiff", side, side, 10, **place, **layout) as scene:
        for top in range(0, side, 256):
            strip = bands[:, mirrored(np.arange(top, min(top + 256, side)), bands.shape[1])][:, :, columns]
            strip *= 0.99 + 0.02 * rng.random(strip.shape, np.float32)
            scene.write(strip.astype(np.uint16), window=((top, top + strip.shape[1]), (0, side)))


with TemporaryDirectory() as scratch:
    (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
    with rasterio.open(source / "scene.tif") as small, rasterio.open(source / "truth.tif") as labels:
        bands, truth = small.read([2, 3, 4, 5, 6, 7, 8, 9, small.count - 1, small.count]), labels.read(1)
        bands = bands.astype(np.float32) * (10_000 if bands.max() < 10 else 1)
        if not (scene := folder / f"{options.scene}-{side}.tif").exists():
            write_scene(scene, bands, {"crs": small.crs, "transform": small.transform})

    label = "class" if options.scene == "amazon" else "LULC_NAME"
    command = ["map", scene, next(source.glob("polygons.*")), "--label", label, "--out", folder / scene.stem]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "fieldwise", *command], check=True, stdout=subprocess.DEVNULL)
    wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"fieldwise map: {wall:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, {peak:.2f} GB at most")

    with rasterio.open(scene) as large, rasterio.open(folder / scene.stem / "map.tif") as made:
        part = ((0, min(2_000_000 // side, side)), (0, side))
        pixels, codes = large.read(window=part, out_dtype="float32"), made.read(1, window=part)
    jobs = int(os.environ.get("OMP_NUM_THREADS", -1))
    forest = RandomForestClassifier(100, n_jobs=jobs, random_state=0).fit(bands[:, truth > 0].T, truth[truth > 0])
    rows = np.ascontiguousarray(pixels.reshape(10, -1).T)
    start, cpu, scale = time.perf_counter(), time.process_time(), side**2 / len(rows)
    decided = np.concatenate([forest.predict(part) for part in np.array_split(rows, len(rows) // 65_536 + 1)])
    wall, cpu = scale * (time.perf_counter() - start), scale * (time.process_time() - cpu)
    print(f"forest:        {wall:.0f} s, {cpu:.0f} s of CPU")
    ranks = np.unique(decided, return_inverse=True)[1], np.unique(codes, return_inverse=True)[1].ravel()
    table = np.histogram2d(*ranks, [np.arange(each.max() + 2) for each in ranks])[0]
    print(f"They agree on {table.max(axis=1).sum() / len(rows):.1%} of those pixels.")
