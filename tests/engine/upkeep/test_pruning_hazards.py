"""What a short retention must not cost."""

from duetime import App
from tests.support.simulating import simulate


def test_a_tenant_that_moves_west_does_not_repeat_a_pruned_wall_time(app):
    ran = []
    keys = {"scope": "per_tenant", "tz": "target", "stagger": 0, "keep_completed": "10m"}
    app.schedule("0 9,11,13,15,17 * * *", name="bill", **keys)(lambda fire: ran.append(fire.id))
    with simulate(app, "2026-01-04T23:00:00Z") as sim:
        app.tenants.add("acme", "Asia/Tokyo")
        sim.advance("10h")
        app.tenants.add("acme", "America/New_York")
        sim.advance("14h")
    assert len(ran) == len(set(ran)) == 5


def test_a_runner_of_an_older_source_does_not_shorten_a_use_cases_retention(fleet):
    new, old = App(), App()
    new.use_case(name="job", keep_completed="365d")(lambda: None)
    old.use_case(name="job")(lambda: None)
    keeper = fleet.start(new)
    fleet.start(old)
    with fleet.store.read() as tx:
        assert list(tx.retention.own()) == ["timer:job"]
    keeper.stop()
    with fleet.store.read() as tx:
        assert tx.retention.own() == {}
