"""Writing the report into the output folder, and into the manual."""

from collections.abc import Mapping
from pathlib import Path

import click

from benchmarks.report.results import Result, load
from benchmarks.report.tables import render
from benchmarks.report.verdicts import Verdict, judge
from benchmarks.scenarios import SCENARIOS

_OPENING, _CLOSING = "<!-- results -->", "<!-- /results -->"
_FEWEST_RUNS = 3


def write_report(folder: Path, *, with_chart: bool) -> str:
    results = _gather(folder)
    text = render(results)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text, encoding="utf-8")
    if with_chart:
        _draw(results, folder / "results.svg")
    return text


def publish(folder: Path, page: Path) -> None:
    """Replace what is between the page's markers, and the chart beside it."""
    results = _gather(folder)
    if not results:
        raise click.ClickException(f"{folder} holds no results. Run the benchmarks first.")
    if weak := [name for name, result in results.items() if _is_a_rehearsal(name, result)]:
        raise click.ClickException(
            f"Only full sizes and at least {_FEWEST_RUNS} runs are published."
            f" Run these again: {' '.join(weak)}"
        )
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    before, _, rest = text.partition(_OPENING)
    _, closing, after = rest.partition(_CLOSING)
    if not closing:
        raise click.ClickException(f"{page} needs {_OPENING} and then {_CLOSING}.")
    _draw(results, page.with_suffix(".svg"))
    page.write_text(f"{before}{_OPENING}\n\n{render(results)}\n{_CLOSING}{after}", encoding="utf-8")


def _gather(folder: Path) -> dict[str, Result]:
    return {name: result for name in SCENARIOS if (result := load(folder, name))}


def _is_a_rehearsal(name: str, result: Result) -> bool:
    return result.scale != 1 or (result.runs < _FEWEST_RUNS and not SCENARIOS[name].runs_once)


def _draw(results: Mapping[str, Result], path: Path) -> None:
    verdicts = [
        judge(target, result.outcomes)
        for name, result in results.items()
        for target in SCENARIOS[name].targets
        if any(rival.function.startswith("peers.") for rival in target.rivals)
    ]
    if drawn := [verdict for verdict in verdicts if isinstance(verdict, Verdict)]:
        from benchmarks.report.chart import draw

        draw(drawn, path)
