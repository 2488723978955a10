"""A billing run and its summary, for tests of `after`."""

from duetime import Target

AT = "2026-01-01T01:00:00Z"
ZONES = ["Asia/Tokyo", "Europe/Berlin", "America/Los_Angeles"]


class Billing:
    """bill, and a summary after it. `fates` holds what the work raises for a target."""

    def __init__(self, app, cadence="0 1 * * *", follower=(), **keys):
        self.fates, self.summaries, self.billed = {}, [], []

        @app.schedule(cadence, **keys)
        def bill(fire):
            if fate := self.fates.get(fire.target):
                raise fate
            self.billed.append(fire.target)

        @app.schedule(after="bill", **dict(follower))
        def summarise(fire):
            self.summaries.append((fire.target, fire.local.isoformat()[:16], dict(fire.upstream)))

    @property
    def counts(self):
        return [counts for _, _, counts in self.summaries]


def fan_out(app, follower=(), **keys):
    return Billing(app, follower=follower, **{"scope": "per_tenant", "stagger": "10m", **keys})


def in_zones(app):
    app.tenants.add_many(Target(zone.partition("/")[2], zone) for zone in ZONES)


def findings(app, code):
    return [each for each in app.report().findings if each.code == code]
