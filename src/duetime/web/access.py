"""Who may look, and who may act."""

import hmac
import ipaddress
import re
from collections.abc import Iterable

from starlette.requests import Request

from duetime.errors import DuetimeError, UsageError, printable

COOKIE = "duetime_session"

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


class Refusal(DuetimeError):
    """A request that gets an HTTP error, with the reason and the fix."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Access:
    def __init__(
        self, token: str | None, read_only: bool, allowed_hosts: Iterable[str] | None
    ) -> None:
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise UsageError(
                "the dashboard's token must be visible ASCII characters, with no spaces, and"
                " cannot be empty. `openssl rand -hex 24` makes a good one."
            )
        self.read_only = read_only
        self._token = token
        hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
        self._hosts = None if hosts is None else [_name_in(host) or host.lower() for host in hosts]

    @property
    def has_token(self) -> bool:
        return self._token is not None

    @property
    def session(self) -> str:
        """What a browser keeps in place of the token. It ends when the token is changed."""
        return hmac.new((self._token or "").encode(), b"duetime session", "sha256").hexdigest()

    def check_host(self, request: Request) -> None:
        """A page elsewhere can point its own name at this address, and then read the answers."""
        name = _name_in(request.headers.get("host", ""))
        if not name or not self._answers_to(name):
            raise Refusal(
                400,
                "This dashboard does not answer to that host name."
                " Add it with --allow-host, or to allowed_hosts.",
            )
        if self._hosts is None and not self.has_token and _is_remote(request):
            raise Refusal(403, "This dashboard has no token, so it answers only its own machine.")

    def check_origin(self, request: Request) -> None:
        """A browser says where a POST comes from. Only a script, which sends JSON, says nothing."""
        origin = request.headers.get("origin")
        if origin is None:
            is_ours = sends_json(request)
        else:
            is_ours = origin.lower().partition("://")[2] == request.headers["host"].lower()
        if not is_ours or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise Refusal(
                403,
                "That request did not come from this dashboard's own pages. A script must send"
                " JSON, and a proxy must pass on the Host header as it is.",
            )

    def is_token(self, text: str) -> bool:
        return self._token is not None and _same(text.strip(), self._token)

    def is_signed_in(self, request: Request) -> bool:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        return (
            not self.has_token
            or (scheme.lower() == "bearer" and self.is_token(credentials))
            or self.has_session(request)
        )

    def has_session(self, request: Request) -> bool:
        return self.has_token and _same(request.cookies.get(COOKIE, ""), self.session)

    def _answers_to(self, name: str) -> bool:
        if self._hosts is None:
            # Another site's page would have neither the token nor the cookie.
            return self.has_token or is_loopback(name)
        return any(
            name == host or host == "*" or (host.startswith("*.") and name.endswith(host[1:]))
            for host in self._hosts
        )


def sends_json(request: Request) -> bool:
    kind = request.headers.get("content-type", "").partition(";")[0]
    return kind.strip().lower() == "application/json"


def actor_of(request: Request) -> str:
    user = request.scope.get("user")
    name = getattr(user, "display_name", "") if getattr(user, "is_authenticated", False) else ""
    return actor(name, request.client.host if request.client else None)


def actor(user: str, address: str | None) -> str:
    """For the ledger: the client's address, and its user if the host application knows one."""
    place = f"web@{address or 'local'}"
    return printable(f"{user} ({place})" if user else place)[:200]


def _name_in(host: str) -> str | None:
    """Without its port or brackets."""
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]) if found else None


def _is_remote(request: Request) -> bool:
    """A client on a Unix socket, or in this process, has no IP address."""
    try:
        address = ipaddress.ip_address(request.client.host if request.client else "")
    except ValueError:
        return False
    return not is_loopback(str(address))


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
