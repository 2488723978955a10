"""The front door for .sched files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duetime.errors import DefinitionError, Position, Problem
from duetime.model.drafts import DeclaredHolidays
from duetime.model.limits import LimitDraft
from duetime.model.problems import placed
from duetime.model.registry import Registry
from duetime.sources.bespoke import declare_bespoke
from duetime.sources.sched_parser import parse_sched


def declare_sched(registry: Registry, source: str, path: Path) -> None:
    """Declare the blocks in `source`, which is the text of `path`."""
    blocks, problems = parse_sched(source, str(path))
    registry.add_problems(problems)
    folder = path.absolute().parent
    for kind, name, values, positions, is_sound in blocks:
        if kind == "schedule":
            registry.declare_schedule(name, values, positions)
            if isinstance(reference := values.get("bespoke"), str):
                declare_bespoke(registry, reference, folder, positions)
        elif kind == "holidays":
            _declare_holidays(registry, name, values if is_sound else None, positions)
        elif kind == "limit":
            registry.declare_limit(LimitDraft(name, values, positions, is_sound))
        else:
            from duetime.sources.external_blocks import declare_block

            declare_block(registry, kind, name, values, positions, is_sound=is_sound)


def _declare_holidays(
    registry: Registry, name: str, values: dict[str, Any] | None, positions: Mapping[str, Position]
) -> None:
    """Each key is tried by itself, so that a problem has that key's place."""
    from duetime.cadence.business.calendar import Calendar
    from duetime.cadence.business.holidays import Holidays

    problems: list[Problem] = []

    def read(key: str, given: dict[str, Any]) -> Holidays | None:
        try:
            return Calendar.of(Holidays(**given)).holidays
        except DefinitionError as error:
            problems.extend(placed(error.problems, positions.get(key)))
            return None

    for key, value in (values or {}).items():
        read(key, {key: value})
    holidays = None if values is None or problems else read("", values)
    registry.add_problems(problems)
    registry.add_holidays(DeclaredHolidays(name, holidays, positions.get("")))
