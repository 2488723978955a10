"""Links. Every page is directly under the root and every link is relative, so any prefix works."""

from functools import lru_cache
from urllib.parse import quote


def link(page: str, /, **parameters: str | int | None) -> str:
    """Names and ids go in the query: in a path, servers and browsers would tidy "/" and ".."."""
    given = (f"{name}={_quoted(value)}" for name, value in parameters.items() if value)
    query = "&".join(given)
    return f"./{page}?{query}" if query else f"./{page}"


@lru_cache(maxsize=256)
def _quoted(value: str | int) -> str:
    return quote(str(value), safe=":@/", errors="replace")
