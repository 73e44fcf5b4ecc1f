"""Time the default text encoder beside sentence-transformers with the same model and threads. Needs that package."""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from sentence_transformers import SentenceTransformer

from fieldwise.core.compiled import thread_count
from fieldwise.features.encoders.sentences import MINILM
from fieldwise.features.text import Text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="Parquet files with a column called text")
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is busy")
    args = parser.parse_args()
    clock = time.process_time if args.cpu else time.perf_counter

    os.environ["FIELDWISE_CACHE"] = ""  # or a second run would only look the vectors up
    torch.set_num_threads(thread_count())
    encoders = Text(MINILM), SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    print(f"Texts a second on {thread_count()} threads")
    print(f"{'':22}{'fieldwise':>10}{'peer':>7}{'times':>7}{'least cosine':>14}")
    for file in args.files:
        distinct = pq.read_table(file)["text"].unique().to_pylist()
        texts = [distinct[row] for row in np.random.default_rng(0).permutation(len(distinct))[: args.rows]]
        vectors, rates = [], []
        for encoder in encoders:
            encoder.encode(["Load the model first"])
            start = clock()
            vectors.append(encoder.encode(texts))
            rates.append(len(texts) / (clock() - start))
        cosine = np.sum(vectors[0] * vectors[1], axis=1).min()
        print(f"{file.stem:22}{rates[0]:10.0f}{rates[1]:7.0f}{rates[0] / rates[1]:7.2f}{cosine:14.3f}")


if __name__ == "__main__":
    main()
