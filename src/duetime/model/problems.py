"""Problems as every front door makes and places them."""

from collections.abc import Iterable, Mapping

from duetime.errors import Position, Problem


def place_of(positions: Mapping[str, Position], key: str) -> Position | None:
    """That of the key, or else that of the whole declaration, whose key is empty."""
    return positions.get(key) or positions.get("")


def placed(problems: Iterable[Problem], position: Position | None) -> list[Problem]:
    """Those that have no place yet are put at `position`."""
    return [problem._replace(position=problem.position or position) for problem in problems]


def declared_twice(
    what: str, first: Position | None, second: Position | None, fix: str = ""
) -> Problem:
    place = f"; the first is at {first}" if first else ""
    fix = fix or "Rename or remove one of them."
    return Problem(f"{what} is declared twice{place}", fix, second)
