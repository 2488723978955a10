"""The front door for .sched files."""

from pathlib import Path

from duetime.model.registry import Registry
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
    from duetime.sources.external_blocks import declare_block, refuse_block

    add = declare_block if block.is_sound else refuse_block
    add(registry, block.kind, block.name, block.values, block.positions)
