import json
from itertools import islice
from pathlib import Path

import pytest

from duetime import Cadence
from duetime.times import format_time

VECTORS = Path(__file__).parents[3] / "shared" / "cases" / "rrule_vectors.jsonl"


def cases():
    if not VECTORS.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{VECTORS.name} is absent"))]
    lines = [json.loads(line) for line in VECTORS.read_text().splitlines()]
    return [pytest.param(case, id=" ".join(case["rule"].split())[:120]) for case in lines]


@pytest.mark.parametrize("case", cases())
def test_known_instants_are_found_in_both_directions(case):
    cadence, known = Cadence.parse(case["rule"]), case["instants"]
    found = islice(cadence.instants("1900-01-01T00:00:00Z"), len(known) + 1)
    assert [format_time(instant) for instant in found] == known
    earlier = [cadence.previous_before(later) for later in [*known, "9000-01-01T00:00:00Z"]]
    assert [instant and format_time(instant) for instant in earlier] == [None, *known]
