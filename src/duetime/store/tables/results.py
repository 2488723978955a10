"""Recording how attempts ended.

Every statement is fenced by the claim's token. The runner's id would not do, since the same runner
may have claimed the firing again.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from duetime.store.indexes import unlocked_seqs
from duetime.store.session import Queries
from duetime.store.states import State

Outcome = Literal["failed", "timed out", "crashed", "interrupted", "cancelled"]


_COMPLETE = f"""UPDATE duetime_firings
                SET state = {State.COMPLETED}, token = NULL, finished_at = NOW()
                WHERE token = :token AND """
_COMPLETE_ONE = f"{_COMPLETE} seq = :seq"


class AttemptResult(NamedTuple):
    """How a claim ends, when there is more to say than that the work completed."""

    seq: int
    token: int
    state: State
    outcome: Outcome | None = None
    """None when there is no attempt to remember: it completed, was skipped or never started."""
    error: str | None = None
    reason: str | None = None
    output: str | None = None
    delay: int | None = None
    """Until the next attempt. None keeps the firing's place in its queue."""
    refund: int = 0
    """1 if it costs no attempt."""
    crashed: int = 0

    @property
    def is_final(self) -> bool:
        return self.state > State.RETRYABLE


class KeptRow(NamedTuple):
    seq: int
    occurrence_key: int
    target: str
    """With the key, it tells the firing from one that got its number after it was pruned."""
    result: str | None
    why_no_result: str | None
    logs: str | None


class Results(Queries):
    def complete(self, seqs: list[int], token: int, *, skip_locked: bool) -> int:
        """Returns how many it completed."""
        if skip_locked:
            return self._db.run(_COMPLETE + unlocked_seqs(self._db), seqs=seqs, token=token)
        # By its key, which no planner gets wrong: these run under the work's settings, not ours.
        return sum(self._db.run(_COMPLETE_ONE, seq=seq, token=token) for seq in seqs)

    def save_output(self, outputs: Sequence[tuple[int, int, str | None]]) -> None:
        """Each is a running firing's row, its token, and its output so far."""
        self._db.run(
            f"""UPDATE duetime_firings SET output = n.output
                FROM ROWS(:rows, id BIGINT, held BIGINT, output TEXT) n
                WHERE {unlocked_seqs(self._db)} AND seq = n.id AND token = n.held""",
            rows=[(seq, token, self._db.storable(output)) for seq, token, output in outputs],
            seqs=[seq for seq, *_ in outputs],
        )

    def keep(self, kept: Iterable[KeptRow], runner: int) -> None:
        """For firings whose attempts that runner has ended. Only a completed one has a result."""
        text, is_completed = self._db.storable, f"state = {State.COMPLETED}"
        if rows := [(*rest, text(why), text(logs)) for *rest, why, logs in kept]:
            self._db.run(
                f"""UPDATE duetime_firings SET logs = n.logs,
                        result = CASE WHEN {is_completed} THEN n.result END,
                        reason = CASE WHEN {is_completed} THEN n.why ELSE reason END
                    FROM ROWS(:rows, id BIGINT, held BIGINT, whose TEXT, result TEXT, why TEXT,
                              logs TEXT) n
                    WHERE {unlocked_seqs(self._db)} AND seq = n.id AND runner = :runner
                      AND slot = n.held AND target = n.whose""",
                rows=rows,
                seqs=[seq for seq, *_ in rows],
                runner=runner,
            )

    def settle(self, results: Sequence[AttemptResult], runner: str | None) -> dict[int, State]:
        """Returns the new state of each firing that it changed. It skips locked rows."""
        if not results:
            return {}
        text = self._db.storable
        will_run_again = f"n.state <= {State.RETRYABLE}"
        # A request to cancel outlives the attempt that did not notice it.
        cancelled = f"{will_run_again} AND cancelled_by IS NOT NULL"
        # What it had written before its runner was lost is all that there is to go by.
        cut_short = "n.output IS NULL AND n.outcome IN ('crashed', 'interrupted')"
        settled = self._db.rows(
            f"""UPDATE duetime_firings SET token = NULL,
                    state = CASE WHEN {cancelled} THEN {State.CANCELLED} ELSE n.state END,
                    reason = CASE WHEN {cancelled} THEN 'cancelled by ' || cancelled_by
                                  ELSE n.reason END,
                    finished_at = CASE WHEN NOT {will_run_again} OR {cancelled} THEN NOW() END,
                    started_at = CASE WHEN n.state <> {State.NEW} THEN started_at END,
                    ready_at = coalesce(NOW() + n.delay, ready_at),
                    output = CASE WHEN {cut_short} THEN duetime_firings.output ELSE n.output END,
                    attempts = attempts - n.refund, crashes = crashes + n.crashed
                FROM ROWS(:rows, id BIGINT, held BIGINT, state SMALLINT, outcome TEXT, error TEXT,
                          reason TEXT, output TEXT, delay BIGINT, refund INTEGER, crashed INTEGER) n
                WHERE {unlocked_seqs(self._db)} AND seq = n.id AND token = n.held
                RETURNING seq, duetime_firings.state""",
            rows=[
                r._replace(error=None, reason=text(r.reason), output=text(r.output))
                for r in results
            ],
            seqs=[result.seq for result in results],
        )
        states = {seq: State(state) for seq, state in settled}
        attempts = [
            (result.seq, result.refund, result.outcome, text(result.error))
            for result in results
            if result.outcome and result.seq in states
        ]
        if attempts:
            self._db.run(
                """INSERT INTO duetime_attempts
                       (firing, number, outcome, runner, started_at, finished_at, error)
                   SELECT n.id, (SELECT attempts + n.refund FROM duetime_firings WHERE seq = n.id),
                          n.outcome, :runner,
                          (SELECT started_at FROM duetime_firings WHERE seq = n.id), NOW(), n.error
                   FROM ROWS(:rows, id BIGINT, refund INTEGER, outcome TEXT, error TEXT) n""",
                rows=attempts,
                runner=runner,
            )
        return states
