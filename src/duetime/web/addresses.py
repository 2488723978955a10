"""Links. Every page is directly under the root and every link is relative, so any prefix works."""

from urllib.parse import quote, urlencode


def link(page: str, /, **parameters: str | int | None) -> str:
    """Names and ids go in the query: in a path, servers and browsers would tidy "/" and ".."."""
    given = {name: value for name, value in parameters.items() if value}
    query = urlencode(given, safe=":@/", errors="replace", quote_via=quote)
    return f"./{page}?{query}" if query else f"./{page}"
