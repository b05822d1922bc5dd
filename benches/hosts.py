#!/usr/bin/env python3
"""Times the ordinary questions through the library, Python and R, and prints Markdown tables.

Both packages must be installed. The argument is the questions.json that `questions.py --keep FOLDER` writes.
"""

import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import latentcheck as lc


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    try:
        job()
    except lc.Error:
        return math.inf
    return time.perf_counter() - start


def ask(question: dict[str, Any]) -> object:
    options = {name.replace("-", "_"): value for name, value in question["options"].items()}
    owner = lc.Model() if {"model", "family"} & set(options) else lc
    return getattr(owner, question["command"].replace(" ", "_"))(*question["arguments"], **options)


def printed(*command: str | Path) -> list[float]:
    return [float(word) for word in subprocess.check_output(command).split()]


def main(path: Path) -> None:
    questions = json.loads(path.read_text())
    smallest = partial(lc.Model("y ~ poisson(2)", m=30).eval, "Var[mean(y)]")
    # Each list has the median time of the smallest call, and then the time of each question.
    hosts = {
        "Library": printed("cargo", "bench", "--quiet", "--bench", "library", "--", path),
        "Python": [statistics.median(seconds(smallest) for _ in range(2001))]
        + [seconds(partial(ask, question)) for question in questions],
        "R": printed("Rscript", Path(__file__).with_name("hosts") / "package.R", path),
    }
    print(f"| Question | Size | {', s | '.join(hosts)}, s |\n|---|---|--:|--:|--:|")
    for row, question in enumerate(questions, start=1):
        print(f"| {question['name']} | {question['size']} | {' | '.join(f'{own[row]:.3f}' for own in hosts.values())} |")
    print("\n| Through | Smallest call, ms | Size | Under 0.3 s | Slowest, s |\n|---|--:|---|--:|--:|")
    for size in dict.fromkeys(question["size"] for question in questions):
        for host, (call, *own) in hosts.items():
            times = [spent for spent, question in zip(own, questions, strict=True) if question["size"] == size]
            quick = sum(spent < 0.3 for spent in times)
            print(f"| {host} | {1000 * call:.3f} | {size} | {quick} of {len(times)} | {max(times):.2f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
