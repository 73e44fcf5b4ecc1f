"""Time the LINEXT ensemble of Figure 5 against a loop over KNeighborsClassifier, on the same training sets."""

import argparse
import time

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from fieldwise.classifiers.linext import Linext
from fieldwise.theory import UniformClasses, draw_sets, simulate

SIZE, MIX = 100, [20, 80]


def ours(problem, n_sets):
    return simulate(Linext(), problem, SIZE, MIX, n_sets=n_sets).sets[:, :, 1]


def loop(problem, n_sets):
    """Each set's false-alarm and detection rates."""
    rates = []
    for sets in draw_sets(problem, SIZE, MIX, n_sets=n_sets):
        for rows, test in zip(sets.training, sets.test, strict=True):
            decided = KNeighborsClassifier(1).fit(rows, sets.labels).predict(test)
            rates.append(np.bincount(sets.truth, decided) / np.bincount(sets.truth))
    return np.array(rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000, help="training sets for each K (default: 1000)")
    parser.add_argument("--points", type=int, default=11, help="values of K from 0 to 1 (default: 11)")
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time in place of wall-clock time")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    problems = [UniformClasses(k).problem() for k in np.linspace(0, 1, arguments.points)]
    seconds, results = {}, {}
    with threadpool_limits(1):
        for run in (ours, loop):
            run(problems[0], 2)
            start = clock()
            results[run] = [run(problem, arguments.sets) for problem in problems]
            seconds[run] = clock() - start
    equal = np.array_equal(results[ours], results[loop])
    print(f"{arguments.points} values of K, {arguments.sets} sets of {SIZE} rows, 400 test rows each, one thread")
    print(f"simulate(Linext())         {seconds[ours]:8.3f} s")
    print(f"KNeighborsClassifier loop  {seconds[loop]:8.3f} s")
    print(f"{seconds[loop] / seconds[ours]:.0f} times as fast; every set's rates are equal: {equal}")
    raise SystemExit(not equal)


if __name__ == "__main__":
    main()
