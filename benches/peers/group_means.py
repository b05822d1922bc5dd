"""The pandas peer of `latentcheck estimate mean`: read a file and take each subject's mean.

python group_means.py FILE          print mu1 of the columns `subject` and `value`, then the seconds taken
python group_means.py FILE KIND     write ten million rows of `binary`, `normal` or `wordy` data
"""

import csv
import sys
import time

import numpy as np
import pandas as pd

ROWS = 10_000_000
SUBJECTS = 1_000_000


def write(path: str, kind: str) -> None:
    """Write rows in random order, so that sizes are about Poisson with mean 10."""
    rng = np.random.default_rng(1)
    subject = rng.integers(SUBJECTS, size=ROWS)
    if kind == "binary":
        value = rng.binomial(1, rng.beta(2, 3, SUBJECTS)[subject]).astype(float)
    else:
        value = rng.normal(rng.normal(50, 5, SUBJECTS)[subject], 10)
    table = pd.DataFrame({"subject": subject + 1, "value": value})
    if kind == "wordy":
        # As R writes it: quoted names, and numbers in full.
        table["subject"] = "ID-" + table["subject"].astype(str)
        table.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)
    else:
        table.to_csv(path, index=False, float_format="%.6g")


def main() -> None:
    match sys.argv[1:]:
        case [path]:
            start = time.perf_counter()
            print(pd.read_csv(path).groupby("subject")["value"].mean().mean())
            print(f"seconds {time.perf_counter() - start:.3f}")
        case [path, "binary" | "normal" | "wordy" as kind]:
            write(path, kind)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
