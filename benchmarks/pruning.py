"""How many references AdaptiveNeighbours keeps on pendigits, and what that costs on other writers' digits."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fieldwise.classifiers import AdaptiveNeighbours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds pendigits.parquet")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    table = pd.read_parquet(options.data / "pendigits.parquet")
    training = table.domain.str.startswith("tra").to_numpy()
    X, y = table.drop(columns=["label", "domain"]).to_numpy(float), table.label.to_numpy()
    train, test = (X[training], y[training]), (X[~training], y[~training])

    print(f"{'':<36}references  accuracy")
    for k in (1, 3):
        plain = KNeighborsClassifier(k)
        for name, model in [("raw", plain), ("standardised", make_pipeline(StandardScaler(), plain))]:
            print(f"{f'{k}-NN, {name}':<36}{1:10.1%}{model.fit(*train).score(*test):10.2%}")
    for name, standardise in [("raw", False), ("standardised (default)", True)]:
        models = [AdaptiveNeighbours(standardise=standardise, random_state=s).fit(*train) for s in range(options.seeds)]
        results = np.array([(len(model.references_) / training.sum(), model.score(*test)) for model in models])
        kept, accuracy = results.mean(axis=0)
        worst = f"at most {results[:, 0].max():.1%} kept, at least {results[:, 1].min():.2%} right"
        print(f"{f'pruned, {name}':<36}{kept:10.1%}{accuracy:10.2%}  ({worst})")


if __name__ == "__main__":
    main()
