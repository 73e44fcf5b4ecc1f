"""Time one EM pass and quadratic predict_proba beside scikit-learn, with equal threads and equal results.

By default the classes overlap, so that no row is negligible in any component: the slowest case for fieldwise.
"Limit" is the time that the arithmetic would take at the rate of a large matrix product here, or the rows at the
rate of a copy, whichever is longer.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from fieldwise.classifiers import GaussianClassifier
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.rows import Rows
from fieldwise.estimation import Mixture
from fieldwise.estimation.em import climb
from fieldwise.estimation.families import Normal

# rows, columns, classes, and how many times as fast an EM pass must be
CASES = [(1_000_000, 4, 4, 20), (1_000_000, 16, 8, 14), (200_000, 64, 16, 8)]
PREDICTION_TARGET = 6
PASSES = 3
Timer = Callable[[Callable[[], object]], float]


def fastest(work: Callable[[], object], clock: Callable[[], float], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def draw(n_rows: int, n_columns: int, n_classes: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    roots = np.eye(n_columns) + rng.normal(size=(n_classes, n_columns, n_columns)) * 0.5 / n_columns
    means = rng.normal(size=(n_classes, n_columns)) * spread / np.sqrt(n_columns)
    y = rng.integers(n_classes, size=n_rows)
    return Gaussians(means, roots @ roots.swapaxes(1, 2)).draw(y, rng), y


def em_pass(X: np.ndarray, n_classes: int, timed: Timer) -> tuple[float, float, float]:
    """Seconds for ours and theirs, and the largest difference between the estimates."""
    first = Mixture(n_classes, max_iter=1, tol=0).fit(X[:20_000])
    ours = partial(climb, Rows(X), first.density_, Normal.suited_to(first.moments_, "full", 0), max_iter=PASSES, tol=0)
    start = {
        "weights_init": first.shares_,
        "means_init": first.means_,
        "precisions_init": np.linalg.inv(first.covariances_),
    }
    # Their fit ends with one more E step. Subtracting a fit of one pass takes out that and their checks of X.
    idle, theirs = (GaussianMixture(n_classes, reg_covar=0, tol=0, max_iter=n, **start) for n in (1, PASSES))
    their_time = timed(lambda: theirs.fit(X)) - timed(lambda: idle.fit(X))
    found = ours().density.components
    difference = max(np.abs(found.means - theirs.means_).max(), np.abs(found.covariances - theirs.covariances_).max())
    return timed(ours) / PASSES, their_time / (PASSES - 1), difference


def prediction(X: np.ndarray, y: np.ndarray, timed: Timer) -> tuple[float, float, float]:
    models = [model.fit(X, y) for model in (GaussianClassifier(shrinkage=0), QuadraticDiscriminantAnalysis())]
    difference = np.abs(np.subtract(*(model.predict_proba(X[:20_000]) for model in models))).max()
    ours, theirs = (timed(partial(model.predict_proba, X)) for model in models)
    return ours, theirs, difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full row counts")
    parser.add_argument("--spread", type=float, default=2.0, help="the class means' distance from their middle")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    options = parser.parse_args()
    timed = partial(
        fastest, clock=time.process_time if options.cpu_time else time.perf_counter, repeats=options.repeats
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(options.threads):
        square, long = np.ones((1500, 1500)), np.ones((2, 20_000_000))
        flop_rate = 2 * len(square) ** 3 / timed(lambda: square @ square)
        byte_rate = long.nbytes / timed(lambda: np.copyto(long[0], long[1]))
        print(
            f"{options.threads} threads: matrix product {flop_rate / 1e9:.0f} GFLOP/s, copy {byte_rate / 1e9:.0f} GB/s"
        )
        print(f"{'':<38}fieldwise  scikit-learn  times  target  of limit  difference")
        for full_rows, d, k, target in CASES:
            n = int(full_rows * options.scale)
            X, y = draw(n, d, k, options.spread)
            flops = n * k * d * (d + 3)  # one triangular product a row and class; EM has a symmetric one too
            for name, (ours, theirs, difference), goal, limit in [
                ("EM pass", em_pass(X, k, timed), target, max(2 * flops / flop_rate, X.nbytes / byte_rate)),
                (
                    "predict_proba",
                    prediction(X, y, timed),
                    PREDICTION_TARGET,
                    max(flops / flop_rate, 8 * n * (d + k) / byte_rate),
                ),
            ]:
                print(
                    f"{f'{name}, {n:,} x {d}, {k}':<36}{ours * 1e3:8.1f} ms{theirs * 1e3:11.0f} ms"
                    f"{theirs / ours:7.1f}{goal:8}{limit / ours:10.0%}{difference:12.0e}"
                )


if __name__ == "__main__":
    main()
