"""Recording how attempts ended. Every statement is fenced by the claim's token."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from duetime.store.session import Queries
from duetime.store.states import State

Outcome = Literal["failed", "timed out", "crashed", "interrupted", "cancelled"]


class AttemptResult(NamedTuple):
    """Any end of a claim other than a plain completion."""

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


class Results(Queries):
    # The token, not the runner's id: the same runner may have claimed this firing again.

    def complete(self, seqs: list[int], token: int) -> int:
        """Returns how many were still held under `token`."""
        return self._db.run(
            """UPDATE duetime_firings SET state = 4, token = NULL, finished_at = NOW()
               WHERE seq IN_INTS(:seqs) AND token = :token OFTEN""",
            seqs=seqs,
            token=token,
        )

    def settle(self, results: Sequence[AttemptResult], runner: str | None) -> dict[int, State]:
        """Returns the new state of each firing that was still held."""
        if not results:
            return {}
        # A request to cancel outlives the attempt that did not notice it.
        cancelled = "n.state <= 1 AND cancelled_by IS NOT NULL"
        settled = self._db.rows(
            f"""UPDATE duetime_firings SET token = NULL,
                    state = CASE WHEN {cancelled} THEN 8 ELSE n.state END,
                    reason = CASE WHEN {cancelled} THEN 'cancelled by ' || cancelled_by
                                  ELSE n.reason END,
                    finished_at = CASE WHEN n.state > 1 OR {cancelled} THEN NOW() END,
                    started_at = CASE WHEN n.state <> 0 THEN started_at END,
                    ready_at = coalesce(NOW() + n.delay, ready_at), output = n.output,
                    attempts = attempts - n.refund, crashes = crashes + n.crashed
                FROM ROWS(:rows, id BIGINT, held BIGINT, state SMALLINT, outcome TEXT, error TEXT,
                          reason TEXT, output TEXT, delay BIGINT, refund INTEGER, crashed INTEGER) n
                WHERE seq IN_INTS(:seqs) AND seq = n.id AND token = n.held
                RETURNING seq, duetime_firings.state""",
            rows=[ending._replace(error=None) for ending in results],
            seqs=[ending.seq for ending in results],
        )
        states = {seq: State(state) for seq, state in settled}
        attempts = [
            (ending.seq, ending.refund, ending.outcome, ending.error)
            for ending in results
            if ending.outcome and ending.seq in states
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
