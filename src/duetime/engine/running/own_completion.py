"""`fire.complete`: the firing's completion, in a transaction that is the work's own."""

from duetime.engine.running.completion import complete
from duetime.engine.running.user_transaction import ClaimLost, ClaimToken
from duetime.errors import UsageError
from duetime.model.fire import LiveFire
from duetime.store.foreign import driver_connection
from duetime.store.store import USER_TRANSACTION, Store


class OwnCompletion:
    """It is also `fire.aio`."""

    def __init__(self, fire: LiveFire, store: Store, claim: ClaimToken) -> None:
        self._fire, self._store, self._claim = fire, store, claim

    def write(self, connection: object) -> None:
        fire = self._fire
        if USER_TRANSACTION.get():
            raise UsageError("fire.transaction() completes the firing itself: drop fire.complete")
        if connection is None:
            raise UsageError("fire.complete needs the session or connection of the work's writes")
        if fire.cancelled:
            raise ClaimLost(f"{fire.id} was asked to stop, so it cannot complete. Roll back.")
        with self._store.within(driver_connection(connection)) as tx:
            if tx.commits_at_once():
                raise UsageError(
                    "fire.complete was given a connection in autocommit with no transaction open,"
                    " so it would commit apart from the work's writes. Begin one around both."
                )
            is_ours = complete(tx, [(self._claim.seq, self._claim.token)], skip_locked=False)
        if not is_ours:
            cause = "is completed already, or " if fire.has_written_completion else ""
            raise ClaimLost(
                f"{fire.id} {cause}has passed to another runner, so these writes must not commit."
                " Roll back."
            )
        fire.has_written_completion = True

    async def complete(self, connection: object) -> None:
        from duetime.engine.off_the_loop import briefly_on_connection

        if connection is None:
            self.write(connection)
        await briefly_on_connection(self.write, connection)
