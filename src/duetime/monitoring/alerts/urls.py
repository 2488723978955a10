"""The URLs that alerts go to, as users give them. Nothing here needs Apprise."""

import os
from collections.abc import Iterable

from duetime.errors import Advice, Problem, UsageError
from duetime.model.declared import Model

Notify = str | Iterable[str] | None

OPTION = Advice("notify=", cli="--notify")
VARIABLE = "DUETIME_NOTIFY"
_MOST = 20
_MAIL = ("mailto", "mailtos", "brevo", "mailgun", "resend", "sendgrid", "ses", "smtp2go")


def urls_of(given: Notify) -> list[str]:
    """Those given or, if none are, those in the environment. Spaces separate them."""
    given = os.environ.get(VARIABLE, "") if given is None else given
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(OPTION + " takes a URL as text, or a list of them")
    urls = list(dict.fromkeys(url for item in items for url in item.split()))
    if len(urls) > _MOST:
        raise UsageError(OPTION + f" takes at most {_MOST} URLs")
    return urls


def is_mail(url: str) -> bool:
    return url.partition("://")[0].lower() in _MAIL


def unsent_mail(model: Model, urls: list[str]) -> list[Problem]:
    """A warning for each crontab that sets MAILTO, if no channel can send mail."""
    if any(map(is_mail, urls)):
        return []
    places = (work.position for work in reversed(list(model.works.values())) if work.mail_to)
    firsts = {place.file: place for place in places if place}
    fix = (
        "Give a mail server with " + OPTION + f" or {VARIABLE}, as in mailtos://user:password@host."
    )
    return [
        Problem("MAILTO is set for this job, but nothing can send mail", fix, place, warning=True)
        for place in firsts.values()
    ]
