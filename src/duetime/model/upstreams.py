"""Finding the upstream of each schedule that has `after`, and refusing cycles."""

from collections.abc import Sequence

from duetime.errors import Problem, did_you_mean
from duetime.model.drafts import ScheduleDraft
from duetime.model.problems import place_of
from duetime.model.schedule import Schedule

Declared = ScheduleDraft | Schedule

_LONGEST_CHAIN = 100
_MOST_SUGGESTIONS = 50


def upstreams_first(
    declared: Sequence[Declared], problems: list[Problem]
) -> list[tuple[Declared, Declared | None]]:
    """Each with its upstream, which comes before it. One with a problem is given none."""
    if not (followers := [each for each in declared if _after(each)]):
        return [(each, None) for each in declared]
    named = {name: each for each in declared for name in _former_names(each)}
    named |= {each.name: each for each in reversed(declared) if isinstance(each.name, str)}
    chains = {id(each): _chain(each, named, problems) for each in followers}
    ordered = sorted(declared, key=lambda each: len(chains.get(id(each), ())))
    return [(each, next(iter(chains.get(id(each), ())), None)) for each in ordered]


def _chain(
    follower: Declared, named: dict[str, Declared], problems: list[Problem]
) -> list[Declared]:
    """Its upstream, that one's, and so on."""
    assert isinstance(follower, ScheduleDraft)
    name, place = follower.name, place_of(follower.positions, "after")
    if (wanted := _after(follower)) not in named:
        hint = did_you_mean(wanted, named) if len(problems) < _MOST_SUGGESTIONS else ""
        fix = hint or "Name a schedule that is among the same sources."
        cause = f"{name} is after {wanted!r:.200}, but there is no schedule of that name"
        problems.append(Problem(cause, fix, place))
        return []
    chain: list[Declared] = []
    while upstream := named.get(_after(chain[-1] if chain else follower)):
        if upstream is follower:
            cycle = " after ".join(each.name for each in (follower, *chain, follower))
            fix = "Give one of them a cadence in place of after."
            problems.append(
                Problem(f"{name} is in a cycle, and could never fire: {cycle}", fix, place)
            )
            return []
        if any(upstream is each for each in chain):  # Those in the cycle report it.
            return []
        chain.append(upstream)
        if len(chain) > _LONGEST_CHAIN:
            cause = f"{name} is at the end of a chain of more than {_LONGEST_CHAIN} schedules"
            problems.append(Problem(cause, "Join some of their work into one schedule.", place))
            return []
    return chain


def _after(each: Declared) -> str:
    name = each.values.get("after") if isinstance(each, ScheduleDraft) else None
    return name if isinstance(name, str) else ""


def _former_names(each: Declared) -> list[str]:
    given = each.values.get("formerly") if isinstance(each, ScheduleDraft) else each.formerly
    names = given if isinstance(given, list | tuple | set | frozenset) else [given]
    return [name for name in names if isinstance(name, str)]
