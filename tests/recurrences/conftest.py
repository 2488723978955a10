import pytest

from tests.support.simulating import simulate


class Reports:
    """A schedule with recurrences, and what it has run."""

    def __init__(self, app):
        self.app, self.fires = app, []

    def declare(self, name="send", **keys):
        @self.app.schedule(name=name, scope="per_recurrence", **keys)
        def send(fire, report: int = 0):
            self.fires.append((fire, report))

        return send

    def simulate(self, start="2026-01-01T00:00:00Z", **keys):
        self.declare(**keys)
        return simulate(self.app, start)

    def put(self, cadence, key="r", report=None, **more):
        input = None if report is None else {"report": report}
        return self.app.recurrences.put("send", key, cadence, input=input, **more)

    @property
    def times(self):
        return [f"{fire.at:%d %H:%M}" for fire, _ in self.fires]

    @property
    def ran(self):
        return [(f"{fire.at:%d %H:%M}", report) for fire, report in self.fires]

    @property
    def dropped(self):
        entries = (entry for entry in self.app.ledger() if entry.kind == "dropped")
        return [(f"{e.first:%d %H:%M}", e.count, e.detail) for e in entries]

    def why(self, at, key="r"):
        return self.app.why("send", at=f"2026-01-{at.replace(' ', 'T')}:00Z", target=key)


@pytest.fixture
def reports(app):
    return Reports(app)
