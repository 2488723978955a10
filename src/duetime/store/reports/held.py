"""The firings that a pause keeps waiting."""

from duetime.model.identity import Origin
from duetime.store.indexes import READY, state_in
from duetime.store.session import Queries
from duetime.store.states import State


class HeldFirings(Queries):
    def released_since(self, queue: str, time: int, limit: int) -> int:
        """How many a follower's upstream has released for later instants, up to `limit`."""
        query = f"""SELECT count(*) FROM (
                        SELECT 1 FROM {READY} AND lane = :queue AND {state_in(State.NEW)}
                          AND origin + 0 <= {Origin.REPLAYED}
                          AND created_at >= :time AND instant > :time LIMIT :limit) held"""
        return int(self._db.value(query, queue=queue, time=time, limit=limit))
