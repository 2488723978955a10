"""What is stored of an attempt under `keep_result` and `keep_logs`."""

import msgspec


class Kept(msgspec.Struct):
    wants_result: bool
    wants_logs: bool
    result: str | None = None
    """A payload, in ASCII."""
    why_no_result: str | None = None
    logs: str | None = None
