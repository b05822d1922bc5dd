"""Python's values, as the compiled part takes them. No data library is imported that the caller has not."""

import math
import os
import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .errors import InputError

# Beyond this, two whole numbers may be one double, so they go as text.
MOST_WHOLE = 2**53


def settings(options: Mapping[str, Any]) -> Iterator[tuple[str, str | None, list[bool | float | str]]]:
    """Give each option's name, its key if it is a table such as `let`, and its values."""
    for name, value in options.items():
        if isinstance(value, dict | Mapping):
            yield from ((name, str(key), _values(own)) for key, own in value.items())
        elif value is not None:
            yield name, None, _values(value)


def _values(value: Any) -> list[bool | float | str]:
    if isinstance(value, str | float | bool):
        return [value]
    if value is None:
        return [math.nan]
    if str(getattr(value, "dtype", "")) in ("float16", "float32"):
        return _values(value.astype(str).tolist())
    if hasattr(value, "tolist"):
        return _values(value.tolist())
    if isinstance(value, Iterable):
        return [own for item in value for own in _values(item)]
    return [os.fspath(value) if isinstance(value, os.PathLike) else str(value)]


def columns(data: Any) -> list[tuple[str, bytes | list[Any]]]:
    """Give the named columns of a pandas or polars frame, a NumPy record array or a dict."""
    pairs: Iterable[tuple[Any, Any]]
    if hasattr(data, "get_columns"):
        pairs = ((column.name, column) for column in data.get_columns())
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        pairs = [*((name, data.index.get_level_values(name)) for name in levels), *data.items()]
    elif isinstance(data, Mapping):
        pairs = data.items()
    elif getattr(getattr(data, "dtype", None), "names", None):
        pairs = ((name, data[name]) for name in data.dtype.names)
    else:
        raise InputError(f"a {type(data).__name__} has no named columns; give a data frame, or a dict of columns")
    return [(str(name), _column(str(name), cells)) for name, cells in pairs]


def _column(name: str, cells: Any) -> bytes | list[Any]:
    """Give the bytes of doubles, or else a list of what is to be read as text."""
    if isinstance(cells, str | Mapping) or not isinstance(cells, Iterable) or getattr(cells, "ndim", 1) != 1:
        raise InputError(f"the column `{name}` must have one value for each row")
    return _doubles(cells) or _listed(cells)


def _doubles(cells: Any) -> bytes | None:
    """Convert a typed column of numbers at once, unless that would lose digits."""
    dtype: Any = getattr(cells, "dtype", None)
    if hasattr(dtype, "is_numeric") and dtype.is_numeric() and "numpy" in sys.modules:
        doubles, is_float = cells.cast(float).to_numpy(), dtype.is_float()
    elif getattr(dtype, "kind", "O") not in "fiub":
        return None
    elif hasattr(cells, "to_numpy"):
        doubles, is_float = cells.to_numpy(dtype=float, na_value=math.nan), dtype.kind == "f"
    else:
        doubles, is_float = cells.astype(float, copy=False), dtype.kind == "f"
        doubles = doubles.filled(math.nan) if hasattr(doubles, "filled") else doubles
    return doubles.tobytes() if is_float or not (abs(doubles) >= MOST_WHOLE).any() else None


def _listed(cells: Any) -> bytes | list[Any]:
    if getattr(getattr(cells, "dtype", None), "kind", "O") in "MmS":
        cells = cells.astype(str)
    convert = getattr(cells, "to_list", None) or getattr(cells, "tolist", None)
    items: list[Any] = convert() if convert else list(cells)
    try:
        doubles = array("d", (math.nan if item is None else item for item in items))
    except (TypeError, OverflowError):
        return items
    is_rounded = any(abs(x) >= MOST_WHOLE and not isinstance(item, float) for x, item in zip(doubles, items))
    return items if is_rounded else doubles.tobytes()
