import enum
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime.errors import UsageError
from duetime.work.conversion import converter_for
from duetime.work.payloads import decode_payload, encode_payload, plain_json

LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(),
    st.datetimes().map(lambda moment: moment.replace(tzinfo=UTC, fold=0)),
    st.dates(),
    st.timedeltas(),
    st.uuids(),
    st.decimals(allow_nan=False, allow_infinity=False),
)
KEYS = st.sampled_from(["$decimal", "$$decimal", "$date", "$", "a"]) | st.text()
VALUES = st.recursive(LEAVES, lambda v: st.lists(v) | st.dictionaries(KEYS, v), max_leaves=8)


class Plan(enum.Enum):
    PRO = "pro"


class Line(msgspec.Struct, rename="camel", tag=True):
    unit_price: Decimal


@dataclass
class Order:
    plan: Plan
    lines: list[Line]
    hold: timedelta


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(VALUES)
def test_values_come_back_with_their_types(value):
    assert repr(decode_payload(encode_payload(value, "input"))) == repr(value)


def test_annotations_bring_back_dataclasses_structs_and_enums():
    order = Order(Plan.PRO, [Line(Decimal("1.10"))], timedelta(hours=-1))
    assert converter_for(Order)(decode_payload(encode_payload(order, "input"))) == order


@pytest.mark.parametrize(
    "value",
    [
        {1},
        b"x",
        object(),
        float("nan"),
        {1: 2},
        datetime.fromisoformat("2026-01-01"),
        "\ud800",
        10**5000,
    ],
    ids=type,
)
def test_what_json_cannot_hold_is_refused_with_its_path(value):
    with pytest.raises(UsageError, match=r"^metadata\['a'\]\[1\] "):
        encode_payload({"a": [0, value]}, "metadata")


def test_depth_and_size_are_limited():
    cycle, doubling = [], [0]
    cycle.append(cycle)
    for _ in range(30):
        doubling = [doubling, doubling]
    with pytest.raises(UsageError, match="more than 32 deep"):
        encode_payload(cycle, "input")
    for large in (doubling, "é" * 140_000):
        with pytest.raises(UsageError, match="input is larger than 256 KiB"):
            encode_payload(large, "input")


def test_plain_json_has_no_tags():
    values = [datetime(2026, 1, 2, tzinfo=UTC), date(2026, 1, 2), timedelta(hours=1), UUID(int=1)]
    assert json.loads(plain_json({"$x": values})) == {
        "$x": ["2026-01-02T00:00:00Z", "2026-01-02", 3600, str(UUID(int=1))]
    }
