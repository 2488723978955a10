"""Shorthand for tests that run the engine under a fake clock."""

from duetime.testing import Simulation

START = "2026-01-01T00:00:30Z"


def simulate(app, start=START, **options):
    """On the app's own database, so that the test runs on each kind."""
    return Simulation(app, start, db=app._context.store.location.address, **options)


def clock_time(moment):
    return moment.strftime("%H:%M")


def outcomes(app, **filters):
    return [(clock_time(firing.at), firing.status) for firing in app.firings(**filters)]


def completed(*times):
    return [(time, "completed") for time in times]


def dropped(app, schedule=None):
    entries = (entry for entry in app.ledger(schedule) if entry.kind == "dropped")
    return [(clock_time(e.first), clock_time(e.last), e.count, e.detail) for e in entries]
