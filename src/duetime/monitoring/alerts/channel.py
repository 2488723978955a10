"""Sending one message to one URL, through Apprise. The URL is never shown or stored."""

import logging
import re
import threading
from hashlib import scrypt
from queue import Empty, SimpleQueue
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from duetime.durations import SECOND, roughly
from duetime.engine.log import log
from duetime.errors import UsageError, needs_extra, printable
from duetime.monitoring.alerts.urls import OPTION, is_mail
from duetime.work.outside import hide, readable

LONGEST_SEND, _LONGEST_SEND_AT_A_STOP = 30 * SECOND, 10 * SECOND
_DEFAULTS = {"rto": 25, "overflow": "truncate"}
"""Apprise waits only 4 seconds for an answer, and a message that it gave up on is sent again."""
_CUT = "\n[...]\n"
_PIECES = re.compile(r"[^/:@?&=,#]+")
_MENTION = re.compile(r"<(?=[@!#])|(?<!\w)@(?=(?:everyone|here|channel|all)\b)")

Tone = Literal["failure", "success", "info"]


class Message(NamedTuple):
    title: str
    body: str
    tone: Tone = "failure"


class Channel:
    def __init__(self, url: str, place: int) -> None:
        """`place` counts from 1, and stands for the URL wherever one must be named."""
        with needs_extra("notify", OPTION):
            import apprise

        _HIDER.secrets |= (secrets := _secrets_in(url))
        self._url, self._secrets, self.is_mail = url, secrets, is_mail(url)
        self._timeout = LONGEST_SEND
        if not (service := apprise.Apprise.instantiate(url)):
            raise UsageError(
                f"URL {place} of " + OPTION + " is not one that Apprise can send to. It is not"
                " shown, since it may hold a secret.\n  Write it as in mailtos://user:password@host"
                "?to=ops@example.com, slack://…, tgram://… or, for a webhook, jsons://host/path."
            )
        self.label = f"{service.service_name} (URL {place})"
        # A slow hash, since a URL's only secret may be a short password.
        digest = scrypt(url.encode(errors="replace"), salt=b"duetime", n=1 << 14, r=8, p=1)
        self.id = digest[:12].hex()

    def hurry(self) -> None:
        """The runner is stopping."""
        self._timeout = _LONGEST_SEND_AT_A_STOP

    def send(self, message: Message, mail_to: tuple[str, ...] = ()) -> str | None:
        """Returns why it failed, if it did. `mail_to` takes the place of the URL's recipients."""
        answer: SimpleQueue[str | None] = SimpleQueue()
        # Apprise's own timeout uses a pool, which a hung call fills and which holds up an exit.
        thread = threading.Thread(
            target=lambda: answer.put(self._send(message, mail_to)),
            name="duetime-channel",
            daemon=True,
        )
        try:
            thread.start()
            return answer.get(timeout=self._timeout / SECOND)
        except Empty:
            return f"there was no answer in {roughly(self._timeout)}"
        except RuntimeError as error:
            return str(error)

    def _send(self, message: Message, mail_to: tuple[str, ...]) -> str | None:
        from apprise.plugins import url_to_dict

        try:
            settings = _DEFAULTS | url_to_dict(self._url)  # type: ignore[no-untyped-call]
            if mail_to:
                settings |= {"targets": list(mail_to), "cc": [], "bcc": []}
            if not self.is_mail or len(recipients := settings.get("targets") or ()) < 2:
                return self._notify(settings, message)
            errors = [self._notify(settings | {"targets": [to]}, message) for to in recipients]
        except Exception as error:
            return f"Apprise raised {type(error).__name__}"
        if all(errors):
            return errors[0]
        # To try again for one bad address would send the others the same mail for ever.
        for place, why in enumerate(errors, 1):
            if why:
                log.warning("recipient %d of %s missed an alert: %s", place, self.label, why)
        return None

    def _notify(self, settings: dict[str, Any], message: Message) -> str | None:
        import apprise

        service = apprise.Apprise.instantiate(settings, apprise.AppriseAsset(service_timeout=0))
        if not service:
            return "Apprise cannot send to these recipients"
        title = self._without_mentions(printable(message.title))
        body = self._without_mentions(readable(message.body.encode(errors="backslashreplace")))
        result = apprise.Apprise(service).notify(
            _shortened(body, service.body_maxlen * 3 // 4 - len(title)),  # Escapes take room.
            title,
            message.tone,
            body_format=apprise.NotifyFormat.TEXT,  # Each service then escapes it for its own.
            log_level=logging.WARNING,
        )
        if result:
            return None
        why = " ".join(dict.fromkeys(entry.message for entry in result.logs())) or "it failed"
        return printable(hide(why, self._secrets))[:300]

    def _without_mentions(self, text: str) -> str:
        """Chat services find these in plain text too. A space of no width keeps them text."""
        return text if self.is_mail else _MENTION.sub("\\g<0>\u200b", text)


def channels_for(urls: list[str]) -> list[Channel]:
    # Apprise logs URLs and whole messages. What matters of that is in the result of a send.
    logging.getLogger("apprise").propagate = False
    for name in ("apprise", "urllib3.connectionpool"):
        logging.getLogger(name).addFilter(_HIDER)
    return [Channel(url, place) for place, url in enumerate(urls, 1)]


def _shortened(body: str, most: int) -> str:
    """A service refuses what is too long for it. The end stays, since it says what to run."""
    half = max((most - len(_CUT)) // 2, 40)
    return body if len(body) <= 2 * half + len(_CUT) else body[:half] + _CUT + body[-half:]


def _secrets_in(url: str) -> set[str]:
    """For some services even the host is a token."""
    pieces = _PIECES.findall(url.partition("://")[2])
    return {*pieces, *map(unquote, pieces)}


class _Hider(logging.Filter):
    """For the libraries' own logs: urllib3 logs the path of each request."""

    def __init__(self) -> None:
        super().__init__()
        self.secrets: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = hide(record.getMessage(), self.secrets), None
        return True


_HIDER = _Hider()
