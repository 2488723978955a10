from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime.errors import DefinitionError
from duetime.model.expression_syntax import parse_expression
from duetime.model.expressions import evaluate_inputs
from duetime.model.target import Target
from duetime.model.work import WorkFailed

AT = datetime(2026, 3, 29, 10, tzinfo=UTC)
FIRE = SimpleNamespace(
    id="f1",
    at=AT,
    local=AT.astimezone(ZoneInfo("Europe/Berlin")),
    previous_at=None,
    attempt=2,
    tenant=Target("acme", "Asia/Tokyo", data={"plan": {"seats": [3, 4]}, "a b": 1}),
)


def value_of(expression, fire=FIRE):
    return evaluate_inputs((("x", expression),), fire)["x"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("fire.at", AT),
        ("'720h'", "720h"),
        (r"'it\'s \u00e9\n'", "it's é\n"),
        ("[1, -2.5, 1e3, true, null,]", [1, -2.5, 1000.0, True, None]),
        ("{'n': fire.attempt + 1}", {"n": 3}),
        ("fire.at - duration('24h')", AT - timedelta(days=1)),
        ("duration('1h') + fire.at", AT + timedelta(hours=1)),
        ("fire.at - (duration('2h') + duration('-30m'))", AT - timedelta(minutes=90)),
        ("fire.at - timestamp('2026-03-29T09:00:00Z')", timedelta(hours=1)),
        ("fire.previous_at - duration('1h')", None),
        ("tenant.id + '/' + tenant.tz", "acme/Asia/Tokyo"),
        ("tenant.data.plan['seats'][1]", 4),
        ("tenant['data']['a b']", 1),
        ("[date('2026-01-02'), decimal('1.10')]", [date(2026, 1, 2), Decimal("1.10")]),
    ],
)
def test_values(expression, expected):
    assert value_of(expression) == expected


def test_a_duration_is_real_time_across_a_clock_change():
    assert value_of("fire.local - duration('24h')").isoformat() == "2026-03-28T11:00:00+01:00"


def test_only_the_named_attributes_are_read():
    assert value_of("fire.id", SimpleNamespace(id="alone")) == "alone"


def test_work_that_changes_a_list_does_not_change_the_next_firing():
    value_of("[1]").append(2)
    assert value_of("[1]") == [1]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [("tenant.data.plam", "Did you mean plan?"), ("tenant.data.plan.seats[2]", "has no item 2")],
)
def test_missing_data_fails_the_firing_for_good(expression, cause):
    with pytest.raises(WorkFailed) as caught:
        value_of(expression)
    assert cause in str(caught.value)
    assert not caught.value.retryable


def test_a_failure_with_advice_reads_as_sentences():
    with pytest.raises(WorkFailed) as caught:
        value_of("tenant.tz + 1")
    assert str(caught.value) == (
        "input x (tenant.tz + 1): cannot work out text + an int\n"
        "  To move a time, write fire.at - duration('24h')."
    )


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("720h", "\"'720h'\""),
        ("weekly", "\"'weekly'\""),
        ("007", "leading zero"),
        ("fire.att", "Did you mean fire.at?"),
        ("fire.at.__class__()", "expected the end"),
        ("now()", "Pass fire.at"),
        ("duration('soon')", "not a duration"),
        ("timestamp('2026-01-01T00:00')", "no time zone"),
        ("'open", "never closed"),
        ("", "expected a value"),
        ("(" * 2000, "at most 32 deep"),
        ("1" + "+1" * 2000, "at most 32 deep"),
        ("tenant.data" + ".a" * 2000, "at most 32 deep"),
        ("1" * 10_001, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(expression, advice):
    with pytest.raises(DefinitionError) as caught:
        parse_expression(expression)
    assert advice in str(caught.value)


PIECES = ["fire.at", "tenant.data", "duration('999w')", "decimal('sNaN')", "1", "1e308", "'a'"]
PIECES += ["timestamp('9999-01-01T00:00Z')", "null", "true", "²", *"+-+-.,:()[]{}'\\"]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text())
def test_any_text_has_a_value_or_a_clear_failure(expression):
    with suppress(WorkFailed):
        assert list(evaluate_inputs((("x", expression),), FIRE)) == ["x"]
