"""Sending one message to one URL, through Apprise. The URL is never shown or stored."""

import logging
import re
from hashlib import scrypt
from typing import Literal, NamedTuple
from urllib.parse import unquote

from duetime.errors import UsageError, needs_extra, printable
from duetime.monitoring.alerts.urls import OPTION, is_mail
from duetime.work.outside import hide

_TIMEOUT = 30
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
        if not (service := apprise.Apprise.instantiate(url)):
            raise UsageError(
                f"URL {place} of " + OPTION + " is not one that Apprise can send to. It is not"
                " shown, since it may hold a secret.\n  Write it as in mailtos://user:password@host"
                "?to=ops@example.com, slack://…, tgram://… or, for a webhook, jsons://host/path."
            )
        self.label = f"{service.service_name} (URL {place})"
        # A slow hash, since a URL's only secret may be a short password.
        self.id = scrypt(url.encode(errors="replace"), salt=b"duetime", n=1 << 14, r=8, p=1)[
            :12
        ].hex()

    def send(self, message: Message, mail_to: tuple[str, ...] = ()) -> str | None:
        """Returns why it failed, if it did. `mail_to` takes the place of the URL's recipients."""
        import apprise
        from apprise.plugins import url_to_dict

        try:
            settings = url_to_dict(self._url)  # type: ignore[no-untyped-call]
            settings |= {"targets": list(mail_to), "cc": [], "bcc": []} if mail_to else {}
            result = apprise.Apprise(apprise.Apprise.instantiate(settings)).notify(
                self._without_mentions(message.body),
                self._without_mentions(printable(message.title)),
                message.tone,
                body_format=apprise.NotifyFormat.TEXT,  # Each service then escapes it for its own.
                timeout=_TIMEOUT,
                log_level=logging.WARNING,
            )
            if result:
                return None
            why = " ".join(dict.fromkeys(entry.message for entry in result.logs())) or "it failed"
        except Exception as error:
            why = f"Apprise raised {type(error).__name__}"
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
