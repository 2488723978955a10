"""What crosses to other programs: inputs and secrets going out, and their output coming back."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from duetime.errors import Position, Problem
from duetime.model.fire import Fire
from duetime.model.secrets import Env
from duetime.model.work import WorkFailed, WorkName
from duetime.times import format_time
from duetime.work.payloads import plain_json

# Hiding every "1" or "on" would garble the text and protect nothing.
_SHORTEST_SECRET = 4
_URL_PASSWORD = re.compile(r"(?<=://)([^:/@]*):([^/]*)@")
_QUERY_VALUE = re.compile(r"[?&][^=&#]*=([^&#]+)")
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def fields_of(fire: Fire) -> dict[str, object]:
    return {
        "id": fire.id,
        "at": format_time(fire.at),
        "local": fire.local.isoformat(),
        "previous_at": format_time(fire.previous_at) if fire.previous_at else None,
        "schedule": fire.schedule,
        "target": fire.target,
        "attempt": fire.attempt,
        "manual": fire.manual,
        "elevated": fire.elevated,
        **({"upstream": dict(fire.upstream)} if fire.upstream else {}),
    }


def plain_values(inputs: Mapping[str, object]) -> dict[str, Any]:
    """The inputs as a program that knows only JSON's own types receives them."""
    values: dict[str, Any] = json.loads(plain_json(inputs, secrets="keep"))
    return values


def resolve(value: str | Env) -> str:
    if isinstance(value, str):
        return value
    if (found := value.read()) is None:
        raise WorkFailed(f"the environment variable {value.name} is not set")
    return found


def unset_variables(
    work: WorkName, values: Iterable[object], position: Position | None
) -> Problem | None:
    unset = sorted({v.name for v in values if isinstance(v, Env) and v.read() is None})
    if not unset:
        return None
    return Problem(
        f"{work} reads {', '.join(unset)} from the environment, where it is not set",
        "Set it where the runner starts.",
        position,
    )


def without_password(url: str) -> str:
    url = _URL_PASSWORD.sub(r"\1@", url)
    return re.sub(r"(?<=[?&])(?:ssl)?password=[^&]*&?", "", url).rstrip("?&")


def hide(text: str, secrets: Iterable[str]) -> str:
    for part in parts_of_secrets(secrets):
        text = text.replace(part, "***")
    return text


def parts_of_secrets(secrets: Iterable[str]) -> list[str]:
    """The secrets, and the parts of them that a program might repeat alone. Longest first."""
    parts = set()
    for secret in secrets:
        parts |= {secret, *secret.split()[-1:], *_QUERY_VALUE.findall(secret)}
        parts |= {password for _, password in _URL_PASSWORD.findall(secret)}
    parts |= {unquote(part) for part in parts}
    return sorted((part for part in parts if len(part) >= _SHORTEST_SECRET), key=len, reverse=True)


def readable(output: bytes) -> str:
    """Any bytes as text that a database will store and a terminal will only display."""
    text = _COLOURS.sub("", output.decode(errors="replace"))
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))
