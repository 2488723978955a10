"""Calling a dead-man service, which raises the alarm when the calls stop."""

import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from duetime.durations import MILLISECOND, SECOND
from duetime.engine.log import log
from duetime.engine.runner import Runner
from duetime.engine.service import Service
from duetime.errors import Advice, UsageError, printable
from duetime.monitoring.health import Health
from duetime.operations.readiness.progress import LONGEST_TIMEOUT
from duetime.work.http import basic_login, is_http_url

_TIMEOUT = 5.0


class Pinger(Service):
    """It calls once a lease. The URL's path is its secret, so only the host is ever shown."""

    def __init__(self, runner: Runner, health: Health, url: str) -> None:
        super().__init__()
        self.poll = min(runner.context.settings.lease, LONGEST_TIMEOUT)
        self._runner, self._health = runner, health
        self._request, self._host = _request_for(url)
        self._born_at = time.monotonic()
        self._has_called = False
        self._trouble: str | None = None

    def step(self) -> int | None:
        if not (problems := self._health.problems()):
            self._call()
            return None
        if not self._has_called and time.monotonic() - self._born_at < self.poll / SECOND:
            return 50 * MILLISECOND  # The other services have yet to take their first steps.
        if not self._runner.should_stop.is_set():
            self._note("withheld", problems[0])
        return min(self.poll, 5 * SECOND)

    def close(self) -> None:
        if self._runner.ran_once and not self._runner.failure:
            self._call()

    def _call(self) -> None:
        self._has_called = True
        try:
            urlopen(self._request, timeout=_TIMEOUT).close()
        except HTTPError as error:
            error.close()
            self._note("failed", f"it answered {error.code}")
        except (OSError, HTTPException, ValueError) as error:
            # Not the error's own text, which may quote the URL.
            cause = getattr(error, "reason", error)
            self._note("failed", getattr(cause, "strerror", None) or type(cause).__name__)
        else:
            if self._trouble:
                log.warning("pings to %s have resumed", self._host)
            self._trouble = None

    def _note(self, trouble: str, cause: str) -> None:
        if trouble != self._trouble:
            log.warning("ping to %s %s: %s", self._host, trouble, printable(cause))
        self._trouble = trouble


def _request_for(url: str) -> tuple[Request, str]:
    if not (isinstance(url, str) and is_http_url(url) and url.isascii() and " " not in url):
        raise UsageError(
            Advice("ping=", cli="--ping")
            + " takes an http:// or https:// URL, in ASCII and without spaces"
        )
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    request = Request(parts._replace(netloc=host).geturl(), headers={"User-Agent": "duetime"})
    if login := basic_login(parts):
        request.add_unredirected_header("Authorization", login)
    return request, host
