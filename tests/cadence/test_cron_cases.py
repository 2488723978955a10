import json
from itertools import islice, pairwise
from pathlib import Path

import pytest

from duetime import Cadence, DefinitionError
from duetime.times import format_time

CASES = Path(__file__).parents[3] / "shared" / "cases"


def cases(name):
    path = CASES / name
    if not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{name} is absent"))]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [pytest.param(case, id=f"{case['cron']} {case.get('tz', '')}") for case in lines]


@pytest.mark.parametrize("case", cases("cron_vectors.jsonl"))
def test_known_instants_are_found_in_both_directions(case):
    cadence = Cadence.parse(case["cron"], tz=case["tz"])
    found = islice(cadence.instants(case["after"]), len(case["next"]))
    assert [format_time(instant) for instant in found] == case["next"]
    for earlier, later in pairwise(case["next"]):
        assert format_time(cadence.previous_before(later)) == earlier


@pytest.mark.parametrize("case", cases("cron_invalid.jsonl"))
def test_known_bad_expressions_are_refused_with_a_fix(case):
    with pytest.raises(DefinitionError) as raised:
        Cadence.parse(case["cron"])
    assert all(problem.fix for problem in raised.value.problems)
    assert ("never fires" in str(raised.value)) == case["why"].startswith("never fires")
