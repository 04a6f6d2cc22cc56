"""Fit MCGrad with its defaults. This runs in MCGrad's own environment, which lacks this package.

    python mcgrad_peer.py TRAIN.parquet TEST.parquet SCORE OUTPUT.parquet

Every column but SCORE and `y` is a feature. It prints the seconds that the fit took.
"""

from __future__ import annotations

import sys
import time

import pandas as pd
from mcgrad import methods


def main(train_path: str, test_path: str, score: str, output: str) -> None:
    train, test = pd.read_parquet(train_path), pd.read_parquet(test_path)
    numbers = list(train.select_dtypes("number").columns.difference([score, "y"]))
    features = {
        "numerical_feature_column_names": numbers,
        "categorical_feature_column_names": list(train.columns.difference([*numbers, score, "y"])),
    }
    start = time.perf_counter()
    model = methods.MCGrad().fit(train, score, "y", **features)
    print(time.perf_counter() - start)
    pd.DataFrame({"p": model.predict(test, score, **features)}).to_parquet(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
