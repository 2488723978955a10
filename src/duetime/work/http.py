"""A gateway operation over HTTP: one request an attempt."""

import json
import re
import time
from base64 import b64encode
from collections.abc import Collection, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from duetime.durations import DAY, SECOND
from duetime.errors import Problem, UsageError, needs_extra
from duetime.model.fire import LiveFire
from duetime.model.secrets import Env
from duetime.model.work import Work, WorkFailed, WorkName
from duetime.work.outside import hide, plain_values, readable, resolve, unset_variables
from duetime.work.payloads import plain_json

if TYPE_CHECKING:
    from duetime.work.http_client import Client, Proxy, Reply

METHODS = ("post", "put", "patch", "delete", "get")
PROXY_FORM = (
    "Write http://HOST:PORT or https://HOST:PORT, with no path. "
    "Percent-encode any signs in a USER:PASSWORD@ before the host."
)

_LONGEST_RETRY_AFTER = DAY
_BODY_KEPT = 2000
_URL_PUNCTUATION = "%/?:@!$&'()*+,;=[]"


class HttpWork(Work):
    timeout = 30 * SECOND

    def __init__(
        self,
        name: str,
        method: str,
        url: str | Env,
        headers: Mapping[str, str | Env] | None = None,
        *,
        retry_statuses: Collection[int] = (),
        proxy: str | Env | None = None,
    ) -> None:
        self.name = WorkName("gateway", name)
        self.method = method.upper()
        self._url = url
        self._headers = dict(headers or {})
        self._retried = {408, 429, *retry_statuses}
        self._proxy = proxy
        self._client: Client | None = None

    def refusal(self) -> Problem | None:
        values = [self._url, self._proxy, *self._headers.values()]
        if unset := unset_variables(self.name, values, self.position):
            return unset
        try:
            self._own_client()
            self._address()
            self._declared_proxy()
            self._declared_headers()
        except (UsageError, WorkFailed) as error:
            return Problem(str(error), position=self.position)
        return None

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        url = self._address()
        headers = self._headers_for(fire, url)
        query, body = url.query, None
        if self.method == "GET":
            values = plain_values(inputs)
            texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in values.items()}
            query = "&".join(filter(None, (query, urlencode(texts))))
        else:
            body = plain_json(inputs, secrets="keep").encode()
        path = quote((url.path or "/") + (f"?{query}" if query else ""), safe=_URL_PUNCTUATION)

        client, proxy = self._own_client(), self._declared_proxy()
        label, secrets = self._label(url), self._secrets(url, headers)
        if proxy:
            label += " through its proxy"
            login = (proxy.url.username, proxy.url.password, *proxy.headers.values())
            secrets += filter(None, login)
        try:
            reply = client.request(self.method, url, path, headers, body, fire, proxy)
        except ConnectionError as error:
            cause = "was stopped" if fire.cancelled else f"failed: {hide(str(error), secrets)}"
            raise WorkFailed(f"{label} {cause}") from None
        answer = f"{label} answered {reply.status}"
        fire.output = f"{answer}\n{hide(readable(reply.body), secrets)[:_BODY_KEPT]}".rstrip()
        _judge(reply, answer, self._retried)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _own_client(self) -> "Client":
        if self._client is None:
            with needs_extra("http", str(self.name)):
                from duetime.work.http_client import Client
            self._client = Client()
        return self._client

    def _address(self) -> SplitResult:
        text = resolve(self._url).strip()
        if not is_http_url(text):
            raise WorkFailed(
                f"{self.name} has no usable URL: {self._label(None)} must start with http:// or "
                "https:// and name a host",
                retryable=False,
            )
        return urlsplit(text)

    def _declared_proxy(self) -> "Proxy | None":
        from duetime.work.http_client import Proxy

        if self._proxy is None:
            return None
        if not is_proxy_url(text := resolve(self._proxy).strip()):
            raise WorkFailed(f"{self.name} has no usable proxy. {PROXY_FORM}", retryable=False)
        login = basic_login(url := urlsplit(text))
        return Proxy(url, {"Proxy-Authorization": login} if login else {})

    def _declared_headers(self) -> dict[str, str]:
        # Secrets read from files often end in a newline.
        headers = {name: resolve(value).strip() for name, value in self._headers.items()}
        for name, value in headers.items():
            if not is_header_value(value):
                raise WorkFailed(
                    f"{self.name}: the value of the header {name} must be one line of ASCII",
                    retryable=False,
                )
        return headers

    def _headers_for(self, fire: LiveFire, url: SplitResult) -> dict[str, str]:
        from opentelemetry.propagate import inject

        headers = {"User-Agent": "duetime", "Idempotency-Key": fire.id}
        if self.method != "GET":
            headers["Content-Type"] = "application/json"
        if login := basic_login(url):
            headers["Authorization"] = login
        inject(headers)
        declared = self._declared_headers()
        replaced = {name.lower() for name in declared}
        return {name: v for name, v in headers.items() if name.lower() not in replaced} | declared

    def _label(self, url: SplitResult | None) -> str:
        """The request as it may be shown. In a webhook's URL even the path is a secret."""
        if isinstance(self._url, Env):
            return f"{self.method} ${self._url.name}"
        if url is None:
            return self.method
        return f"{self.method} {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def _secrets(self, url: SplitResult, headers: Mapping[str, str]) -> list[str]:
        secrets = [url.geturl(), url.query]
        if isinstance(self._url, Env):
            secrets.append(url.path)
        return secrets + [
            value
            for name, value in headers.items()
            if isinstance(self._headers.get(name), Env) or name.lower() == "authorization"
        ]


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna")
        usable = url.scheme in ("http", "https") and url.port != 0
    except ValueError:
        return False
    return usable and bool(host) and b" " not in host and text.isprintable()


def is_proxy_url(text: str) -> bool:
    # With a bare "/", "?" or "#" in the password, part of the login would pass for the host.
    return is_http_url(text) and not re.search("[/?#]", text.partition("://")[2].removesuffix("/"))


def basic_login(url: SplitResult) -> str | None:
    """The Authorization header that a URL's user and password stand for."""
    if url.username is None:
        return None
    login = unquote(f"{url.username}:{url.password or ''}")
    return f"Basic {b64encode(login.encode()).decode()}"


def is_header_value(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _judge(reply: "Reply", answer: str, retried: Collection[int]) -> None:
    if 200 <= reply.status < 300:
        return
    if reply.status in retried or reply.status >= 500:
        raise WorkFailed(answer, retry_after=_wait_asked_for(reply.retry_after))
    if 300 <= reply.status < 400:
        answer += ", and redirects are not followed. Declare the final URL."
    raise WorkFailed(answer, retryable=False)


def _wait_asked_for(retry_after: str) -> int:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        seconds = float(retry_after)
    else:
        try:
            moment = parsedate_to_datetime(retry_after)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0
    return round(min(max(seconds, 0) * SECOND, _LONGEST_RETRY_AFTER))
