from collections.abc import Callable, Sequence
from typing import Any, final

__all__ = ["VERSION", "Outcome", "main", "options", "run"]

VERSION: str

@final
class Outcome:
    @property
    def status(self) -> int: ...
    @property
    def complaint(self) -> str | None: ...
    @property
    def remarks(self) -> list[str]: ...
    def columns(self) -> dict[str, list[Any]]: ...
    def render(self, format: str) -> str: ...

def run(
    command: str,
    arguments: Sequence[str],
    settings: Sequence[tuple[str, str | None, list[bool | float | str]]],
    columns: Sequence[tuple[str, bytes | list[Any]]] | None,
    progress: Callable[[int, int], object] | None,
) -> Outcome: ...
def options(command: str) -> list[tuple[str, str]]: ...
def main(words: Sequence[str]) -> int: ...
