import pkgutil

import pytest

from duetime.cadence import load_zone
from duetime.errors import DefinitionError
from duetime.sources.host_zone import host_zone
from duetime.times import parse_time


def zone_file(name):
    return pkgutil.get_data("tzdata", f"zoneinfo/{name}")


def offsets(name):
    seasons = ("2026-01-01T00:00Z", "2026-03-20T00:00Z", "2026-07-01T00:00Z")
    return [load_zone(name).wall(parse_time(moment)) for moment in seasons]


@pytest.mark.parametrize(
    ("tz", "name"), [(":Asia/Tokyo", "Asia/Tokyo"), ("", "UTC"), ("UTC0", "UTC"), ("JST-9", None)]
)
def test_tz_comes_first(monkeypatch, tz, name):
    monkeypatch.setenv("TZ", tz)
    assert host_zone() == (name or "Asia/Tokyo")


def test_a_zone_that_cannot_be_told_is_not_guessed(monkeypatch):
    monkeypatch.setenv("TZ", "Mars/Olympus")
    with pytest.raises(DefinitionError, match="Set TZ to an IANA name"):
        host_zone()


def test_the_systems_link_names_the_zone_unless_its_file_says_otherwise(monkeypatch, tmp_path):
    monkeypatch.delenv("TZ", raising=False)
    assert host_zone(tmp_path) == "UTC"
    target = tmp_path / "zoneinfo/Europe/Berlin"
    target.parent.mkdir(parents=True)
    target.write_bytes(zone_file("Europe/Berlin"))
    (tmp_path / "localtime").symlink_to(target)
    assert host_zone(tmp_path) == "Europe/Berlin"
    target.write_bytes(zone_file("America/New_York"))
    assert offsets(host_zone(tmp_path)) == offsets("America/New_York")
