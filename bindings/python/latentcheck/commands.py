"""The commands. Their options are the command line's, with underscores for hyphens."""

from __future__ import annotations

import os
import textwrap
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import _convert, _native
from .errors import NoAnswerWarning
from .result import Result

Path = str | os.PathLike[str]
Expressions = str | Iterable[str]
Function = TypeVar("Function", bound=Callable[..., Any])


def _with_options(command: str) -> Callable[[Function], Function]:
    """Add a command's options to a docstring, from the one list that the library keeps."""

    def document(function: Function) -> Function:
        lines = (
            textwrap.fill(f"{name}: {meaning}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for name, meaning in [*_native.options(command), ("progress", "A function of the work done and its total")]
        )
        function.__doc__ = "\n".join([f"{function.__doc__}\n\nOptions:", *lines])
        return function

    return document


def _run(command: str, arguments: list[str], options: dict[str, Any], data: Any = None) -> Result:
    progress = options.pop("progress", None)
    columns = None if data is None else _convert.columns(data)
    outcome = _native.run(command, arguments, list(_convert.settings(options)), columns, progress)
    if outcome.complaint:
        warnings.warn(outcome.complaint, NoAnswerWarning, stacklevel=3)
    return Result(outcome)


def _flat(expressions: Iterable[Expressions]) -> list[str]:
    return [text for item in expressions for text in ([item] if isinstance(item, str) else item)]


class Model:
    """One subject's variables, such as `Model("y ~ poisson(rate)", m=30, let={"rate": 2})`.

    The short form is `Model(family=..., prior=..., size=...)`. A list in `let` or for `m` spans a grid. `fixed` is a
    data frame or dict whose columns are the design: each that the question uses is declared as `fixed`. Any option
    of the methods may be set here, and set again in a call. The text is read when a question is asked.
    """

    def __init__(self, model: str | None = None, **options: Any) -> None:
        self.options = options if model is None else {"model": model, **options}

    def __repr__(self) -> str:
        shown = (f"{name}={'...' if name == 'fixed' else repr(value)}" for name, value in self.options.items())
        return f"Model({', '.join(shown)})"

    def _with(self, options: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        merged = self.options | {"own_let" if name == "let" else name: value for name, value in options.items()}
        return merged, merged.pop("fixed", None)

    @_with_options("eval")
    def eval(self, *expressions: Expressions, **options: Any) -> Result:
        """Evaluate constants of the model, such as `Var[mean(y)]`, with a row for each."""
        return _run("eval", _flat(expressions), *self._with(options))

    @_with_options("check")
    def check(self, relation: Expressions, *relations: Expressions, **options: Any) -> Result:
        """Judge relations such as `Var[mean(y)] == rate / m`. A search is as in `search={"rate": "0.1..20"}`."""
        return _run("check", [], *self._with({"states": _flat((relation, *relations)), **options}))

    @_with_options("derive")
    def derive(self, *expressions: Expressions, **options: Any) -> Result:
        """Derive formulas in the names that nothing defines, and in `m` unless it is given."""
        return _run("derive", _flat(expressions), *self._with(options))

    @_with_options("score")
    def score(self, *estimators: Expressions, **options: Any) -> Result:
        """Solve the efficient-score equation and rate estimators, or try a `candidate` in it."""
        return _run("score", _flat(estimators), *self._with(options))

    @_with_options("compare")
    def compare(self, expression: str, **options: Any) -> Result:
        """Show the error that each route reaches, against its time."""
        return _run("compare", [expression], *self._with(options))


@_with_options("check")
def check(*paths: Path, **options: Any) -> Result:
    """Judge the claims in files and folders, or with none, the built-in catalogue."""
    return _run("check", [os.fspath(path) for path in paths], options)


@_with_options("study")
def study(file: Path, **options: Any) -> Result:
    """Evaluate a study file's expressions over its grid of models. `table-5.1` is built in."""
    return _run("study", [os.fspath(file)], options)


def _table(data: Any, options: dict[str, Any]) -> tuple[list[str], dict[str, Any], Any]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)], options, None
    return [], options, {} if data is None else data


@_with_options("estimate mean")
def estimate_mean(data: Any, **options: Any) -> Result:
    """Estimate the mean of the subjects' latent means, from a data frame, a dict of columns or a file."""
    return _run("estimate mean", *_table(data, options))


@_with_options("estimate sum")
def estimate_sum(data: Any, **options: Any) -> Result:
    """Estimate the sum of the Poisson means of the units that have a given count."""
    return _run("estimate sum", *_table(data, options))


@_with_options("estimate species")
def estimate_species(data: Any, **options: Any) -> Result:
    """Estimate the number of species, seen and unseen."""
    return _run("estimate species", *_table(data, options))


@_with_options("estimate risk")
def estimate_risk(data: Any, **options: Any) -> Result:
    """Estimate the risk that records of a sample are identified."""
    return _run("estimate risk", *_table(data, options))


def assert_holds(subject: Model | Result | Path, *relations: Any, **options: Any) -> Result:
    """Fail a test unless relations hold in a model, or the claims of a file or result are as expected.

    `consistent` and `inconclusive` are not `holds`. The failure shows the evidence and any counterexample.
    """
    __tracebackhide__ = True
    if isinstance(subject, Result):
        result = subject
    elif isinstance(subject, Model):
        result = subject.check(*relations, **options)
    else:
        result = check(subject, *relations, **options)
    if not result:
        raise AssertionError(f"\n{result!r}")
    return result
