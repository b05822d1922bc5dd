#!/usr/bin/env python3
"""Times the ordinary questions of questions.toml through the command line, and prints a Markdown table.

The exit status is 1 if, at the usual size, a question has no answer or a target is missed: nine in ten
under 0.3 s and none over 3 s. At either size, memory must stay under 500 MB.
"""

import argparse
import json
import math
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

QUESTIONS = Path(__file__).with_suffix(".toml")
SIZES = {"usual": 1, "large": 10}
QUICK, SLOW, MEGABYTES = 0.3, 3.0, 500


def atoms(n: int, _: random.Random) -> Iterator[str]:
    yield "mix(" + ", ".join(f"1/{n}: point({2 * k + 1}/{2 * n})" for k in range(n)) + ")"


def claims(n: int, _: random.Random) -> Iterator[str]:
    statements = ("Var[mu1] == (Var[a] + E[v / N]) / m", "E[mu2] == mu", "Var[Y] >= E[N * v]", "E[Var[a | Y]] < Var[a]")
    for k in range(n):
        yield f'[[claim]]\nstates = "{statements[k % 4]}"\nfamily = "bernoulli"\nsize = "uniform(1, 5)"\nm = 10'
        yield f'prior = "beta({1 + k % 97}, {1 + k // 97})"'


def cells(n: int, _: random.Random) -> Iterator[str]:
    yield '[study]\nfamily = "bernoulli"\nprior = "beta(p, q)"\nsize = "uniform(1, 5)"\nexpressions = ["Var[mu1]"]'
    yield f"m = {list(range(1, n // 1000 + 1))}\nlet = {{ p = {list(range(1, 41))}, q = {list(range(1, 26))} }}"


def visits(n: int, rng: random.Random) -> Iterator[str]:
    yield "patient,arm,score"
    for patient in range(n // 5):
        level = rng.gauss(50, 10)
        yield from (f"p{patient},{'ab'[patient % 2]},{rng.gauss(level, 5):.2f}" for _ in range(rng.randint(1, 9)))


def litters(n: int, rng: random.Random) -> Iterator[str]:
    yield "n,s"
    for _ in range(n):
        size, chance = rng.randint(1, 15), rng.betavariate(2, 3)
        yield f"{size},{sum(rng.random() < chance for _ in range(size))}"


def counts(n: int, rng: random.Random) -> Iterator[str]:
    yield "k"
    for _ in range(n):
        # The arrivals of a Poisson process in a lognormal time.
        count, left = 0, rng.lognormvariate(0, 1)
        while (left := left - rng.expovariate(1)) > 0:
            count += 1
        yield str(count)


def survey(n: int, rng: random.Random) -> Iterator[str]:
    yield "age,sex,town,weight"
    for _ in range(n):
        yield f"{rng.randint(18, 90)},{rng.choice('fm')},t{int(rng.expovariate(100 / n * 4))},{rng.uniform(20, 200):.1f}"


# The lines of each generated input, and the suffix of its file. One without a suffix stands in the question itself.
INPUTS: dict[str, tuple[Callable[[int, random.Random], Iterator[str]], str]] = {
    "atoms": (atoms, ""),
    "claims": (claims, ".toml"),
    "cells": (cells, ".toml"),
    "visits": (visits, ".csv"),
    "litters": (litters, ".csv"),
    "counts": (counts, ".csv"),
    "survey": (survey, ".csv"),
}


@dataclass
class Question:
    """A question at one size, with every placeholder filled in."""

    name: str
    size: str
    command: str
    arguments: list[str]
    options: dict[str, Any]

    def words(self) -> list[str]:
        words = [*self.command.split(), *self.arguments]
        for flag, values in self.options.items():
            for value in values if isinstance(values, list) else [values]:
                words += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
        return words


def prepare(entry: dict[str, Any], size: str, folder: Path) -> Question:
    """Fills in a question's placeholders, and writes the files that it needs."""
    n = entry["n"] * SIZES[size]

    def placeholder(found: re.Match[str]) -> str:
        name = found[1]
        if name == "n":
            return str(n)
        if name == "file":
            lines, suffix = iter([fill(entry["file"])]), ".toml"
        else:
            generate, suffix = INPUTS[name]
            lines = generate(n, random.Random(1))
        if not suffix:
            return "".join(lines)
        path = folder / f"{entry['name']}-{size}{suffix}"
        with path.open("w") as file:
            file.writelines(line + "\n" for line in lines)
        return str(path)

    def fill(value: Any) -> Any:
        if value == "{n}":
            return n
        if isinstance(value, list):
            return [fill(item) for item in value]
        return re.sub(r"\{(\w+)\}", placeholder, value) if isinstance(value, str) else value

    options = {flag: fill(value) for flag, value in entry.get("options", {}).items()}
    return Question(entry["name"], size, entry["command"], fill(entry["arguments"]), options)


@dataclass
class Timing:
    name: str
    wall: float
    cpu: float
    megabytes: float
    failure: str


def ask(binary: Path, question: Question, limit: float, answer: Path) -> Timing:
    """Runs one question, and leaves its rows in `answer`. Linux counts the runner's own memory as a floor."""
    with answer.open("w") as rows, answer.with_suffix(".txt").open("w") as messages:
        start = time.perf_counter()
        try:
            child = subprocess.Popen([binary, *question.words(), "--format", "json"], stdout=rows, stderr=messages)
        except OSError as error:
            return Timing(question.name, 0, 0, 0, error.strerror or "not started")
        timer = threading.Timer(limit, child.kill)
        timer.start()
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        timer.cancel()
    child.returncode = os.waitstatus_to_exitcode(status)
    failure = "stopped" if wall >= limit else f"status {child.returncode}" if child.returncode else ""
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Timing(question.name, wall, usage.ru_utime + usage.ru_stime, megabytes, failure)


def summarise(size: str, timings: list[Timing], clock: str) -> bool:
    """Prints the summary of one size, and tells whether it meets the targets."""
    answered = [timing for timing in timings if not timing.failure]
    quick = sum(getattr(timing, clock) < QUICK for timing in answered)
    slowest = max(timings, key=lambda timing: getattr(timing, clock))
    largest = max(timings, key=lambda timing: timing.megabytes)
    print(
        f"\nAt the {size} size, {len(answered)} of {len(timings)} are answered, and {quick} in under {QUICK} s."
        f" The slowest is {slowest.name}, at {getattr(slowest, clock):.2f} s."
        f" The largest is {largest.name}, at {largest.megabytes:.0f} MB."
    )
    in_time = quick >= math.ceil(0.9 * len(timings)) and getattr(slowest, clock) <= SLOW
    return largest.megabytes < MEGABYTES and (size != "usual" or in_time and len(answered) == len(timings))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, nargs="?", help="the latentcheck to time; without one, only --keep acts")
    parser.add_argument("--size", choices=SIZES, action="append", help="by default, both")
    parser.add_argument("--only", default="", help="only the questions whose names match this pattern")
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a question is stopped")
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall", help="the time that the summary judges")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs, the answers and a filled-in questions.json")
    options = parser.parse_args()
    entries = [entry for entry in tomllib.loads(QUESTIONS.read_text())["question"] if re.search(options.only, entry["name"])]
    if not entries:
        parser.error(f"no question's name matches {options.only}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        questions = [prepare(entry, size, folder) for size in options.size or SIZES for entry in entries]
        (folder / "questions.json").write_text(json.dumps([asdict(question) for question in questions], indent=1))
        if not options.binary:
            return 0
        print("| Question | Size | Wall, s | CPU, s | MB | No answer |\n|---|---|--:|--:|--:|---|")
        timings: dict[str, list[Timing]] = {}
        for question in questions:
            timing = ask(options.binary, question, options.limit, folder / f"{question.name}-{question.size}.json")
            timings.setdefault(question.size, []).append(timing)
            figures = f"{timing.wall:.3f} | {timing.cpu:.3f} | {timing.megabytes:.0f}"
            print(f"| {question.name} | {question.size} | {figures} | {timing.failure} |", flush=True)
    met = [summarise(size, rows, options.clock) for size, rows in timings.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
