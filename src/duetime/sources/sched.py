"""The front door for .sched files."""

from pathlib import Path

from duetime.model.registry import Registry
from duetime.sources.bespoke import declare_bespoke
from duetime.sources.sched_parser import parse_sched


def declare_sched(registry: Registry, source: str, path: Path) -> None:
    """Declare the blocks in `source`, which is the text of `path`."""
    blocks, problems = parse_sched(source, str(path))
    for problem in problems:
        registry.add_problem(problem)
    folder = path.absolute().parent
    for kind, name, values, positions, is_sound in blocks:
        if kind != "schedule":
            from duetime.sources.external_blocks import declare_block

            declare_block(registry, kind, name, values, positions, is_sound=is_sound)
            continue
        registry.declare_schedule(name, values, positions)
        if isinstance(reference := values.get("bespoke"), str):
            declare_bespoke(registry, reference, folder, positions)
