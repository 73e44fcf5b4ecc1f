"""Read an English page in each typeface of a folder, by a reader that saw none of its family."""

import argparse
from pathlib import Path

from fieldwise.studies import run_study


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fonts", type=Path, help="a folder of .ttf and .otf files")
    parser.add_argument("text", type=Path, help="English that the language model was not counted from")
    parser.add_argument("--noise", nargs="+", type=float, default=[0.1, 0.2, 0.3])
    parser.add_argument("--out", type=Path, help="a folder for the figures and tables")
    args = parser.parse_args()
    for noise in args.noise:
        study = run_study("unseen-typefaces", fonts=args.fonts, text=args.text, noise=noise)
        print(f"Noise {noise}\n{study}\n", flush=True)
        if args.out:
            study.save(args.out / f"typefaces-{noise}.png")


if __name__ == "__main__":
    main()
