from datetime import UTC, datetime, timedelta

from duetime import App
from duetime.operations.queries.details import firing_details


def test_inputs_come_from_the_stored_revision_and_need_no_source(app, db):
    seen = []
    inputs = {"since": "fire.previous_at", "day": "fire.local", "plan": "tenant.data.plan"}

    @app.schedule("every day at 02:30", tz="target", scope="per_tenant", input=inputs)
    def bill(since, day, plan):
        seen.append({"since": since, "day": day, "plan": plan})

    app.tenants.add("acme", "Asia/Tokyo", data={"plan": "pro"})
    app.tenants.add("bare")
    app.fire("bill")
    app.tenants.add("acme", "UTC", data={"plan": "free"})
    context = App(db=db)._context
    found = {firing.target: firing_details(context, firing.id) for firing in app.firings()}
    context.store.close()
    assert [found["acme"].inputs] == seen
    assert (found["acme"].work, found["acme"].past_attempts) == ("use_case bill", [])
    assert found["bare"].inputs is None
    assert "input plan" in found["bare"].past_attempts[0].error


def test_a_timer_shows_its_payload_and_when_it_will_start(app):
    @app.use_case
    def remind(wait: timedelta): ...

    when, input = datetime(2099, 1, 1, tzinfo=UTC), {"wait": timedelta(hours=1)}
    handle = app.schedule_at(when, remind, input=input, key="k", metadata={"by": "web"})
    details = firing_details(app._context, handle.id)
    assert (details.work, details.inputs) == ("use_case remind", input)
    assert (details.next_attempt_at, details.firing.key, details.metadata) == (
        when,
        "k",
        {"by": "web"},
    )
