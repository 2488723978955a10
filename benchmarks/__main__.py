"""The command line."""

import signal
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import click

from benchmarks import ROOT
from benchmarks.harness.arena import Arena
from benchmarks.report import results
from benchmarks.report.publishing import publish, write_report
from benchmarks.scenarios import SCENARIOS

_LISTING = "\b\nScenarios:\n" + "\n".join(f"  {s.name:24}{s.about}" for s in SCENARIOS.values())


@click.command(epilog=_LISTING)
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)), metavar="[SCENARIO]...")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Of each size.")
@click.option("--runs", type=click.IntRange(1), default=3, help="How many to take the median of.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default=ROOT / "benchmarks" / "results",
    help="Where results accumulate.",
)
@click.option(
    "--publish",
    "should_publish",
    is_flag=True,
    help="Put the results in docs/performance.md. Runs only the scenarios that are named.",
)
def main(
    names: tuple[str, ...], scale: float, runs: int, output: Path, should_publish: bool
) -> None:
    """Run the named scenarios, or all, and report on everything in the output folder.

    Exits 1 if a contestant crashed or hung. A missed target is a result, not an error.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    has_failed = False
    with closing(Arena(scale, runs, say=lambda line: click.echo(line, err=True))) as arena:
        for name in names or (() if should_publish else SCENARIOS):
            result = arena.run(SCENARIOS[name])
            results.save(output, name, result)
            has_failed |= any(outcome.failure for outcome in result.outcomes.values())
    click.echo(write_report(output, with_chart=find_spec("matplotlib") is not None))
    if should_publish:
        publish(output, ROOT / "docs" / "performance.md")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
