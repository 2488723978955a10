"""The front door for .sched files."""

from pathlib import Path

from duetime.errors import DefinitionError
from duetime.model.keys import UNREADABLE, read_flag, read_retry
from duetime.model.registry import Registry
from duetime.model.work import WorkName
from duetime.sources.sched_parser import Block, parse_sched
from duetime.sources.text import read_source


def load_sched(registry: Registry, path: Path) -> None:
    declare_sched(registry, read_source(path), path)


def declare_sched(registry: Registry, source: str, path: Path) -> None:
    """Declare the blocks in `source`, which is the text of `path`."""
    blocks, problems = parse_sched(source, str(path))
    for problem in problems:
        registry.add_problem(problem)
    folder = path.absolute().parent
    for block in blocks:
        if block.kind != "schedule":
            _declare_work(registry, block)
            continue
        registry.declare_schedule(block.name, block.values, block.positions)
        if isinstance(reference := block.values.get("bespoke"), str):
            from duetime.sources.bespoke import declare_bespoke

            declare_bespoke(registry, reference, folder, block.positions)


def _declare_work(registry: Registry, block: Block) -> None:
    from duetime.sources.external import declare_block

    kind, name, values, positions, is_sound = block
    work = WorkName(kind, name)
    if not is_sound:
        registry.spoil(work)
        values = {key: value for key, value in values.items() if value is not UNREADABLE}
    key = "run_as_sudo"
    try:
        if read_flag(key, values.pop(key, False)):
            values[key] = True
        if (key := "retry") in values:
            values[key] = read_retry(values[key], positions)
        key = ""
        if is_sound:
            declare_block(registry, kind, name, values, positions)
    except DefinitionError as error:
        registry.spoil(work)
        for problem in error.problems:
            registry.add_problem(problem._replace(position=problem.position or positions[key]))
