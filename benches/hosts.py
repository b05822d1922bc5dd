#!/usr/bin/env python3
"""Times the ordinary questions through the library, Python and R, and prints Markdown tables.

Both packages must be installed, with pandas and jsonlite. The argument is the questions.json that `questions.py --keep FOLDER` writes.
"""

import json
import math
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import latentcheck as lc
import numpy as np
import pandas as pd

R_SCRIPT = Path(__file__).with_name("hosts") / "package.R"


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


def million_rows(file: Path) -> None:
    """Times `estimate_mean` on a frame and on the same rows in a file, with numbers and with text for ids."""
    rng = np.random.default_rng(1)
    ids = rng.integers(0, 100_000, 1_000_000)
    print("\n| Ids | Through | In memory, s | From a file, s |\n|---|---|--:|--:|")
    for kind, column in (("Numbers", ids), ("Text", np.char.add("p", ids.astype(str)))):
        frame = pd.DataFrame({"id": column, "y": rng.normal(ids % 7, 1)})
        frame.to_csv(file, index=False)
        jobs = [partial(lc.estimate_mean, data, subject="id", value="y") for data in (frame, file)]
        python = [min(seconds(job) for _ in range(5)) for job in jobs]
        for host, (memory, disk) in (("Python", python), ("R", printed("Rscript", R_SCRIPT, file))):
            print(f"| {kind} | {host} | {memory:.3f} | {disk:.3f} |")


def delay_of_interrupt(question: dict[str, Any], after: float = 0.2) -> float | None:
    """How long Ctrl-C takes to end a call, if that is still running."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        seconds(partial(ask, question))
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    return None


def main(path: Path) -> None:
    questions = json.loads(path.read_text())
    smallest = partial(lc.Model("y ~ poisson(2)", m=30).eval, "Var[mean(y)]")
    # Each list has the median time of the smallest call, and then the time of each question.
    hosts = {
        "Library": printed("cargo", "bench", "--quiet", "--bench", "library", "--", path),
        "Python": [statistics.median(seconds(smallest) for _ in range(2001))]
        + [seconds(partial(ask, question)) for question in questions],
        "R": printed("Rscript", R_SCRIPT, path),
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
    million_rows(path.with_name("million.csv"))
    delays = [delay for delay in map(delay_of_interrupt, questions) if delay is not None]
    print(f"\nOf {len(delays)} calls that were interrupted, the slowest returned in {max(delays, default=0):.3f} s.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
