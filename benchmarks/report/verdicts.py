"""Judging a target by the medians."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from benchmarks.harness.plan import Target, Trial
from benchmarks.report.results import Outcome


@dataclass(frozen=True)
class Verdict:
    target: Target
    figure: str
    ours: float
    rival: Trial | None = None
    theirs: float = 1

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def margin(self) -> float:
        """1 is exactly on target, and more is better."""
        if self.target.at_least is not None:
            return self.ratio / self.target.at_least
        assert self.target.at_most is not None
        return self.target.at_most / self.ratio if self.ratio > 0 else math.inf

    @property
    def is_met(self) -> bool:
        return self.margin >= 1


def judge(target: Target, outcomes: Mapping[str, Outcome]) -> Verdict | str:
    """The closest call among its rivals and figures, or why there can be no verdict."""
    for trial in (target.ours, *target.rivals):
        if trial.name not in outcomes:
            return "not run"
        if failure := outcomes[trial.name].failure:
            return f"{trial.name} {failure.partition(':')[0]}"
    verdicts = []
    for figure, ours in outcomes[target.ours.name].medians.items():
        if fnmatchcase(figure, target.figure):
            theirs = target.rival_figure or figure
            verdicts += [
                Verdict(target, figure, ours, rival, outcomes[rival.name].medians[theirs])
                for rival in target.rivals
            ] or [Verdict(target, figure, ours)]
    return min(verdicts, key=lambda verdict: verdict.margin)
