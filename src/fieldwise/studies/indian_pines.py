"""Shahshahani and Landgrebe's experiment on the Indian Pines scene: textbook EM beside our default."""

from itertools import product

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.settings import require_count
from fieldwise.studies import Comparison, Study
from fieldwise.studies._indian_pines import FORMS, METHODS, MOST_BANDS, SAMPLINGS, SUBSETS, TRAININGS, Scene
from fieldwise.studies._trials import run_trials

_MANY_BANDS = 13
_COLOURS = ("#e69f00", "#56b4e9", "#cc79a7", "#009e73")
_STYLES = ("-", ":", "-.", "--")


def run(quick: bool = False, repeats: int = 10) -> Study:
    require_count("repeats", repeats)
    scenes = [Scene.load(names) for names in SUBSETS[: 1 if quick else None]]
    bands = (_MANY_BANDS,) if quick else tuple(range(1, MOST_BANDS + 1))
    seeds = range(1 if quick else repeats)
    trials = [(scene, sampling, bands, seed) for seed, scene, sampling in product(seeds, scenes, SAMPLINGS)]
    errors = np.array(run_trials(Scene.errors, trials, quick))
    errors = errors.reshape(len(seeds), len(scenes), len(SAMPLINGS), *errors.shape[1:])
    return summarise(errors.mean(axis=0), np.array(bands), scenes[0])


def summarise(errors: Array, bands: Array, scene: Scene) -> Study:
    """`errors` is by subset, sampling, form, method, training and bands."""
    many, table = errors[..., bands >= _MANY_BANDS].mean(axis=-1), []
    for s, sampling in enumerate(SAMPLINGS):
        for f, form in enumerate(FORMS):
            for m, method in enumerate(METHODS):
                name = f"{sampling}, {form}, {method}"
                table += [
                    Comparison(f"{name}, {_training(t)}", None, many[:, s, f, m, t].mean(), "% error, 13 to 18 bands")
                    for t in range(len(TRAININGS))
                ]
                harm = np.max(errors[:, s, f, m, 2:] - errors[:, s, f, m, :1])
                table.append(Comparison(f"{name}, most harm from unlabelled rows", None, harm, "points, anywhere"))
    (plain, em), (shrunken, ours) = many[:, 0, 0][:, :, [0, -1]].transpose(1, 2, 0)
    for names, *found in zip(SUBSETS, plain, em, shrunken, ours, strict=False):
        stages = "plain quadratic", "textbook EM", "shrinkage", "shrinkage and 1,000 unlabelled"
        table += [
            Comparison(f"{', '.join(names)}: {s}", None, e, "% error") for s, e in zip(stages, found, strict=True)
        ]
    table += [
        Comparison("share of the plain error that shrinkage removes", None, 1 - shrunken.mean() / plain.mean()),
        Comparison("share of the rest that 1,000 unlabelled rows remove", None, 1 - ours.mean() / shrunken.mean()),
        Comparison("the same, as the mean of the subsets' shares", None, np.mean(1 - ours / shrunken)),
    ]
    figure = Figure(figsize=(12, 12), layout="constrained")
    curves, maps = figure.subfigures(2, 1, squeeze=False, height_ratios=[3, 1])[:, 0]
    _draw_curves(curves, errors, bands)
    _draw_maps(maps, scene)
    return Study(figure, table)


def _training(number: int) -> str:
    labelled, unlabelled = TRAININGS[number]
    return f"{labelled} + {unlabelled}" if unlabelled else f"{labelled} labelled"


def _draw_curves(figure: SubFigure, errors: Array, bands: Array) -> None:
    grid = figure.subplots(len(SAMPLINGS) * len(FORMS), len(errors), sharex=True, squeeze=False)
    for subset, s, f in np.ndindex(errors.shape[:3]):
        axes = grid[s * len(FORMS) + f, subset]
        for m, t in np.ndindex(errors.shape[3:5]):
            label = f"{list(METHODS)[m]}, {_training(t)}"
            axes.plot(bands, errors[subset, s, f, m, t], _STYLES[t], color=("C3", "C0")[m], linewidth=1.2, label=label)
        axes.set_ylim(bottom=0)
        grid[s * len(FORMS) + f, 0].set_ylabel(f"{list(FORMS)[f]},\n{SAMPLINGS[s]} pixels: % error")
        grid[0, subset].set_title("{}, {},\n{}, {}".format(*SUBSETS[subset]), fontsize="medium")
        grid[-1, subset].set(xlabel="bands", xticks=[1, 6, 12, 18])
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)


def _draw_maps(figure: SubFigure, scene: Scene) -> None:
    training, unlabelled, test = scene.draw("random", seed=0)
    arms = {"plain, labels alone": ("textbook", 0), "textbook EM": ("textbook", 1000), "default": ("default", 1000)}
    maps = {"ground truth": scene.codes}
    for name, (method, n_unlabelled) in arms.items():
        model = scene.fit("quadratic", method, _MANY_BANDS, training[:, :20], unlabelled[:n_unlabelled])
        decided = model.predict(scene.values[:, :_MANY_BANDS])
        maps[f"{name}: {np.mean(decided[test] != scene.codes[test]):.1%} wrong"] = decided
    for axes, (title, codes) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
        picture = np.full(scene.places.max(axis=0) + 1, np.nan)
        picture[tuple(scene.places.T)] = codes
        axes.imshow(picture, cmap=ListedColormap(_COLOURS), vmin=0, vmax=3, interpolation="nearest")
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize="medium")
    patches = [Patch(color=colour, label=name) for colour, name in zip(_COLOURS, SUBSETS[0], strict=True)]
    figure.legend(handles=patches, loc="outside lower center", ncols=4, frameon=False)
