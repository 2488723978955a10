"""The zone that this machine's clock is shown in, as cron and Celery use it."""

import os
from contextlib import suppress
from pathlib import Path

from duetime.cadence import load_zone
from duetime.cadence.zone_data import zone_file, zone_names
from duetime.errors import DefinitionError


def host_zone(etc: Path = Path("/etc")) -> str:
    """An IANA name, from $TZ or else from the system's settings."""
    setting = os.environ.get("TZ", str(etc / "localtime")).removeprefix(":")
    if not setting:
        return "UTC"
    name = _name_of_file(Path(setting), etc) if setting.startswith("/") else _known(setting)
    name = name or _first_with_rule(setting.encode(errors="replace"))
    if name is None:
        raise DefinitionError(
            f"cannot tell this host's time zone from {setting!r}",
            "Set TZ to an IANA name, as in TZ=Europe/Berlin, or name the zone in the declaration.",
        )
    return name


def _name_of_file(file: Path, etc: Path) -> str | None:
    try:
        rule = _rule_in(file.read_bytes())
    except OSError:
        # As the C library does, and slim containers rely on it.
        return "UTC"
    claims = [str(file.readlink() if file.is_symlink() else file), str(file.resolve())]
    with suppress(OSError):
        claims.append((etc / "timezone").read_text(errors="replace").strip())
    # A container that mounts the host's file over its own keeps names that are no longer true.
    for claim in claims:
        name = _known(claim.rpartition("zoneinfo/")[2])
        if name and _rule_of(name) == rule:
            return name
    return _first_with_rule(rule) or _known(claims[0].rpartition("zoneinfo/")[2])


def _known(name: str) -> str | None:
    try:
        found = load_zone(name.removeprefix("posix/")).name
    except DefinitionError:
        return None
    return "UTC" if found == "Etc/UTC" else found


def _first_with_rule(rule: bytes) -> str | None:
    """A zone that keeps the same time from now on."""
    return next((name for name in ("UTC", *sorted(zone_names())) if _rule_of(name) == rule), None)


def _rule_of(name: str) -> bytes:
    return _rule_in(zone_file(name))


def _rule_in(content: bytes) -> bytes:
    """A zone file's last line is its present rule, such as CET-1CEST,M3.5.0,M10.5.0/3."""
    return content.rstrip(b"\n").rpartition(b"\n")[2]
