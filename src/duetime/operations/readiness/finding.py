"""One thing that the report has to say."""

from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["error", "warning", "info"]

FAILED_OR_UNRUN = (
    *("failing", "dead_letters", "failed", "dropped", "overload", "hung_work", "interrupted"),
    *("replaced", "waiting_for_upstream", "overlap", "skipped"),
)
"""The codes of work that failed or did not run, the most harmful first."""
_CAUSES = ("database_unreachable", "database_unusable", "no_database", "no_runner")
_AT_RISK = ("alerts_failing", "backlog", "limit_too_low", "tenant_source", "long_pause")
_ONLY_ADVICE = ("ambiguous_cadence", "no_stagger", "crowded_minute", "clock_change")
_BY_HARM = (*_CAUSES, *FAILED_OR_UNRUN, *_AT_RISK, None, *_ONLY_ADVICE)
"""None is the place of every other code."""


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    """Stable, for alerts to match on."""
    severity: Severity
    """Any error means not ready."""
    schedule: str | None
    message: str
    advice: str
    command: str | None = None
    """What its schedule runs, if that has a made-up name."""


def by_harm(finding: Finding) -> tuple[int, int, str]:
    """A key that sorts the gravest first."""
    place = _BY_HARM.index(finding.code if finding.code in _BY_HARM else None)
    return get_args(Severity).index(finding.severity), place, finding.code
