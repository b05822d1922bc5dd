"""The rows that a command gives, and the ways to show them."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

from . import _native
from .errors import InputError


class Result:
    """Rows with the columns of the command line's JSON.

    `result["value"]` is a column, as a list. `result.value` is the same, or the one value if there is one row.
    `result[0]` is a row, with its cells as attributes. A `fraction` is a `fractions.Fraction`; an empty cell is None.
    """

    def __init__(self, outcome: _native.Outcome | _Copy) -> None:
        self._outcome = outcome
        self._columns: dict[str, list[Any]] = outcome.columns()

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    @property
    def status(self) -> int:
        """The command line's exit status: 0 if every verdict is as expected and every row has a value."""
        return self._outcome.status

    @property
    def remarks(self) -> list[str]:
        """What the command says besides its rows, such as the plans that `explain=True` asks for."""
        return self._outcome.remarks

    def render(self, format: str = "table") -> str:
        """Write the result as `table`, `json`, `csv`, `markdown`, `latex`, `html` (a page) or `svg` (its plot)."""
        return self._outcome.render(format)

    def to_pandas(self) -> Any:
        """Give the rows as a pandas frame, in which fractions are text."""
        return importlib.import_module("pandas").DataFrame(self._columns)

    def to_polars(self) -> Any:
        """Give the rows as a polars frame, in which fractions are text."""
        return importlib.import_module("polars").DataFrame(self._columns, strict=False)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), []))

    def __bool__(self) -> bool:
        """Whether every verdict is as expected, so that a refuted claim is never taken for true."""
        if "verdict" not in self._columns:
            raise TypeError("only the result of `check` is true or false; ask for a column, such as `value`")
        return self.status == 0

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, slice):
            return list(self)[key]
        if isinstance(key, str):
            return [_typed(key, cell) for cell in self._columns[key]]
        return SimpleNamespace(**{name: _typed(name, cells[key]) for name, cells in self._columns.items()})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"there is no column `{name}`")
        cells = self[name]
        return cells[0] if len(cells) == 1 else cells

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (_Copy(self),)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._columns]

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str | None:
        return None if isinstance(self._outcome, _Copy) else self.render("fragment")


class _Copy:
    """What is kept of a result that is pickled or copied: its rows, and its table as text."""

    def __init__(self, result: Result) -> None:
        self.status, self.remarks, self.table = result.status, result.remarks, result.render()
        self.cells = result._columns

    def columns(self) -> dict[str, list[Any]]:
        return self.cells

    def render(self, format: str) -> str:
        if format != "table":
            raise InputError(f"a copy of a result has no `{format}`; render the original, or use `to_pandas()`")
        return self.table


def _typed(column: str, cell: Any) -> Any:
    if column != "fraction" or cell is None:
        return cell
    # `int` itself refuses text of more than 4,300 digits.
    numerator, _, denominator = cell.partition("/")
    return Fraction(int(Decimal(numerator)), int(Decimal(denominator or 1)))
