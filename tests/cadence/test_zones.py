import pickle
import zoneinfo
from datetime import datetime
from importlib.resources import files
from itertools import pairwise
from zoneinfo._zoneinfo import ZoneInfo as PurePythonZoneInfo

import pytest
import tzdata

from duetime import DefinitionError
from duetime.cadence import UTC_ZONE, load_zone, zone_data_version
from duetime.cadence.zone_data import read_tzinfo
from duetime.durations import DAY, HOUR, SECOND
from duetime.times import parse_time

BERLIN = load_zone("Europe/Berlin")


def wall(text):
    return parse_time(f"{text}Z")


def test_any_letter_case_gives_the_one_zone():
    assert load_zone(" europe/BERLIN ") is BERLIN
    assert BERLIN.name == "Europe/Berlin"
    assert load_zone("utc") is UTC_ZONE


@pytest.mark.parametrize("name", ["Europe/Berln", "Berlin", "Europa/Berlin"])
def test_a_near_miss_gets_a_suggestion(name):
    with pytest.raises(DefinitionError, match="Did you mean Europe/Berlin"):
        load_zone(name)


@pytest.mark.parametrize(
    "name", ["", "Europe", "../zones", "/etc/localtime", "tzdata.zi", "a\0b", "x" * 10**6, None, []]
)
def test_only_listed_names_load(name):
    with pytest.raises(DefinitionError, match="time zone"):
        load_zone(name)


def test_the_hosts_zone_files_are_not_read(tmp_path):
    (tmp_path / "Asia").mkdir()
    (tmp_path / "Asia/Tokyo").write_bytes(files("tzdata").joinpath("zoneinfo/UTC").read_bytes())
    zoneinfo.reset_tzpath([tmp_path])
    try:
        tokyo = read_tzinfo.__wrapped__("Asia/Tokyo")
    finally:
        zoneinfo.reset_tzpath()
    assert datetime(2026, 1, 1, tzinfo=tokyo).isoformat().endswith("+09:00")
    assert zone_data_version() == tzdata.IANA_VERSION


def test_zones_and_local_datetimes_can_be_pickled():
    local = datetime(2026, 7, 1, tzinfo=BERLIN.tzinfo)
    assert pickle.loads(pickle.dumps((BERLIN, local))) == (BERLIN, local)


def test_a_repeated_time_resolves_to_its_first_pass():
    assert BERLIN.resolve(wall("2026-10-25T02:30")) == parse_time("2026-10-25T00:30Z")
    assert BERLIN.wall(parse_time("2026-10-25T01:30Z")) == wall("2026-10-25T02:30")


def test_a_skipped_time_resolves_to_the_end_of_the_gap():
    assert BERLIN.resolve(wall("2026-03-29T02:30")) == parse_time("2026-03-29T01:00Z")


def test_changes_exclude_their_start_and_include_their_end():
    spring, autumn = parse_time("2026-03-29T01:00Z"), parse_time("2026-10-25T01:00Z")
    assert BERLIN.changes(spring, autumn) == [(autumn, 2 * HOUR, HOUR)]
    assert BERLIN.changes(spring - 1, autumn - 1) == [(spring, HOUR, 2 * HOUR)]
    assert UTC_ZONE.changes(0, autumn) == []


def listed_changes(name):
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        info = PurePythonZoneInfo.from_file(file)
    offsets = [kind.utcoff for kind in (info._tti_before, *info._ttinfos) if kind]
    steps = zip(info._trans_utc, offsets, offsets[1:], strict=False)
    return [at * SECOND for at, before, after in steps if before != after]


def test_no_zone_changes_its_clocks_twice_in_a_day():
    for name in files("tzdata").joinpath("zones").read_text().split():
        changes = listed_changes(name)
        assert all(b - a > DAY for a, b in pairwise(changes)), name


@pytest.mark.parametrize("name", ["Africa/Casablanca", "Pacific/Apia", "Europe/Dublin"])
def test_changes_are_those_in_the_zone_file(name):
    expected = listed_changes(name)
    found = load_zone(name).changes(expected[0] - DAY, expected[-1])
    assert [change.at for change in found] == expected
