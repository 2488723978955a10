"""Zone files from the tzdata package. The host's are never read, so that all runners agree."""

import pkgutil
from functools import cache
from io import BytesIO
from typing import Any
from zoneinfo import ZoneInfo

from duetime.errors import DefinitionError, did_you_mean


class PackagedZoneInfo(ZoneInfo):
    # A ZoneInfo read from a file refuses to be pickled, and so would every datetime holding it.
    def __reduce__(self) -> tuple[Any, ...]:
        return read_tzinfo, (self.key,)


@cache
def read_tzinfo(name: str) -> ZoneInfo:
    return PackagedZoneInfo.from_file(BytesIO(zone_file(name)), key=name)


def zone_file(name: str) -> bytes:
    return _read(f"zoneinfo/{name}")


def zone_names() -> list[str]:
    return _read("zones").decode().split()


def iana_spelling(name: str) -> str:
    """The listed name that `name` spells. Only listed names ever become paths."""
    names = _names()
    if found := names.get(name.strip().lower()):
        return found
    city = name[-100:].strip().lower().replace(" ", "_").rpartition("/")[2]
    same_city = [full for key, full in names.items() if key.endswith(f"/{city}")]
    hint = did_you_mean(name, same_city) or did_you_mean(name, names.values())
    if len(same_city) == 1:
        hint = f"Did you mean {same_city[0]}?"
    raise DefinitionError(
        f"unknown time zone {name[:100]!r}",
        hint or 'Use an IANA name, such as "Europe/Berlin" or "UTC".',
    )


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in zone_names()}


def _read(resource: str) -> bytes:
    data = pkgutil.get_data("tzdata", resource)
    if data is None:
        raise DefinitionError("the tzdata package is missing", "Install it: pip install tzdata")
    return data
