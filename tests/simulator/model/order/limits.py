"""No claim passes a limit. While runners disagree, the strictest holds.

A rate is kept in the database, by the database's clock, and so is it checked. A step forward
counts as time that passed, since no runner can tell it from that. A claim that a failover lost
does not count, since the record of it was lost too.
"""

from tests.simulator.model.order.history import RATE_PERIOD, Replay, is_claim


def passed_limits(specs, events, tally):
    replay, claimed_at = Replay(events), []
    for commit, old, new in replay.changes():
        if not (specs[new.queue].is_limited and is_claim(old, new)):
            continue
        claimed_at.append(now := replay.time_passed)
        running = sum(bool(r.claim) and specs[r.queue].is_limited for r in replay.rows.values())
        starts = sum(now - at < RATE_PERIOD for at in claimed_at)
        rate = min((limit.starts for limit in commit.limits if limit.starts), default=None)
        at_once = min((limit.at_once for limit in commit.limits if limit.at_once), default=None)
        if rate and starts > rate:
            yield f"{new.id} made {starts} claims in one period, and the rate is {rate}"
        if at_once and running > at_once:
            yield f"{new.id} made {running} running at once, and the limit is {at_once}"
        tally["claims under a limit"] += 1
        tally["claims that used up a rate"] += starts == rate
        tally["claims that took the last place"] += running == at_once
        tally["claims while runners disagreed on a limit"] += len(commit.limits) > 1
        tally["claims in place, by hand, under a limit"] += not old
