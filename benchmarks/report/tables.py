"""The report, in Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchmarks.harness.plan import Target
from benchmarks.report.results import Result
from benchmarks.report.verdicts import judge
from benchmarks.report.wording import list_figures, list_sizes, quantity, rounded, subject
from benchmarks.scenarios import SCENARIOS


def render(results: Mapping[str, Result]) -> str:
    judged = [
        _judged_row(target, result)
        for name, result in results.items()
        for target in SCENARIOS[name].targets
    ]
    parts = [
        *_cautions(results),
        _table(("work", "duetime", "against", "ratio", "target", "verdict"), judged),
        "Every measurement follows. A slow peer is given fewer items, as the sizes show.",
        _table(("scenario", "contestant", "size", "runs", "median"), _measured_rows(results)),
        *_conditions(list(results.values())),
    ]
    return "\n\n".join(parts) + "\n"


def _cautions(results: Mapping[str, Result]) -> Iterator[str]:
    if scaled := [f"{name} ({r.scale:g})" for name, r in results.items() if r.scale != 1]:
        yield f"**Not at full size, so the verdicts prove nothing:** {', '.join(scaled)}."
    if absent := [name for name in SCENARIOS if name not in results]:
        yield f"**Not run:** {', '.join(absent)}."


def _judged_row(target: Target, result: Result) -> Sequence[str]:
    bound, limit = ("≥", target.at_least) if target.at_least else ("≤", target.at_most)
    assert limit is not None
    aim = f"{bound} {limit:g}" if target.rivals else f"{bound} {quantity(target.figure, limit)}"
    verdict = judge(target, result.outcomes)
    if isinstance(verdict, str):
        return target.work, "", "", "", aim, f"**{verdict}**"
    work, against, ratio = target.work, "", ""
    if verdict.figure != target.figure:
        work += f" ({subject(verdict.figure)})"
    if rival := verdict.rival:
        against = f"{quantity(verdict.figure, verdict.theirs)}, {rival.name}"
        against += f" ({subject(target.rival_figure)})" if target.rival_figure else ""
        ratio = rounded(verdict.ratio)
    ours = quantity(verdict.figure, verdict.ours)
    return work, ours, against, ratio, aim, "met" if verdict.is_met else "**MISSED**"


def _measured_rows(results: Mapping[str, Result]) -> Iterator[Sequence[str]]:
    for scenario, result in results.items():
        for name, outcome in result.outcomes.items():
            found = f"**{outcome.failure}**" if outcome.failure else list_figures(outcome.medians)
            yield scenario, name, list_sizes(outcome.sizes), str(len(outcome.runs)), found


def _conditions(results: Sequence[Result]) -> Iterator[str]:
    def distinct(values: Iterable[str], separator: str = ", ") -> str:
        return separator.join(dict.fromkeys(values))

    if results:
        minutes = sum(result.seconds for result in results) / 60
        dates = distinct(sorted(result.date for result in results))
        hardware = distinct((result.hardware for result in results), "; ")
        yield f"Measured in {minutes:.1f} minutes on {dates}, with {hardware}."
        yield f"{distinct(version for result in results for version in result.versions)}."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |" for line in lines)
