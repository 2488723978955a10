"""A number with its noun, for messages at every layer."""


def counted(count: int, noun: str, *, limit: int | None = None) -> str:
    """Such as "1 firing" or, when counting stopped at `limit`, "1,000 or more firings"."""
    if limit is not None and count >= limit:
        return f"{count:,} or more {noun}s"
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: list[str], most: int = 5) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")
