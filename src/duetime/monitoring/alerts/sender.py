"""Telling one channel what it has not been told. On a thread of its own, it delays nothing."""

from collections import defaultdict

import msgspec

from duetime.durations import MINUTE, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.running.handlers import work_for
from duetime.engine.service import AGAIN, Service
from duetime.monitoring.alerts.channel import Channel
from duetime.monitoring.alerts.telling import News, Told, news_of, once_told
from duetime.monitoring.alerts.wording import message_about
from duetime.store.tables.alerts import AlertRow, Trouble
from duetime.store.tables.channels import ChannelRow
from duetime.store.transaction import Transaction

_BETWEEN_MESSAGES, _BURST = MINUTE, 10
_FIRST_RETRY, _LONGEST_RETRY = 2 * SECOND, 10 * MINUTE

_decode = msgspec.json.Decoder(dict[int, Told]).decode


class Sender(Service):
    """Runners that have the same URL take turns, and share what it has been told."""

    poll = SECOND

    def __init__(self, context: RunnerContext, channel: Channel) -> None:
        super().__init__()
        self._is_failing = self._is_sending = False
        self._context, self._channel, self._turn = context, channel, -1
        self._quiet: tuple[tuple[int, ...], int | None] | None = None
        """While the alerts have this fingerprint, nothing is due before this time."""
        self._unsaved: tuple[list[News], str | None] | None = None
        """Kept through an outage, so that what was sent is not sent again."""

    @property
    def is_ready(self) -> bool:
        """Whether it is likely to send without delay."""
        return not self._is_failing and not self._is_sending

    def step(self) -> int | None:
        if self._context.started_at is None:
            return None
        self._save()
        with self._context.read() as tx:
            fingerprint, now = tx.alerts.fingerprint(), tx.now
            if (
                not self._quiet
                or self._quiet[0] != fingerprint
                or now >= (self._quiet[1] or now + 1)
            ):
                self._quiet = fingerprint, self._due_at(tx, tx.channels.get(self._channel.id))
        if (due_at := self._quiet[1]) is None or due_at > now:
            return None if due_at is None else due_at - now
        with self._context.transaction() as tx:
            mail_to, news = self._claim(tx)
        if not news:
            return None
        self._is_sending = True
        self._unsaved = news, self._channel.send(message_about(news, self._context.model), mail_to)
        self._save()
        return AGAIN

    def _due_at(self, tx: Transaction, row: ChannelRow | None) -> int | None:
        if not row or not (news := self._news(tx, row)):
            return None
        if row.is_sending and row.is_attended and row.runner != self._context.id:
            return tx.now + SECOND
        # A restart may have mended what made it fail.
        allowed_at = 0 if row.error and not row.is_attended else row.next_at
        return max(1, min(each.due_at for each in news), min(allowed_at, tx.now + _LONGEST_RETRY))

    def _news(self, tx: Transaction, row: ChannelRow) -> list[News]:
        told = _decode(row.told)
        ours = (
            a for a in tx.alerts.all() if a.last_at >= row.since and self._recipients(a) is not None
        )
        return [news for alert in ours if (news := news_of(alert, told.get(alert.id)))]

    def _recipients(self, alert: AlertRow) -> tuple[str, ...] | None:
        """Empty for the URL's own, and None if it is not for this channel."""
        work, is_mail = work_for(self._context.model, alert.queue), self._channel.is_mail
        mail_to = work.mail_to if work else None
        if mail_to == () or (alert.kind is Trouble.OUTPUT and not (is_mail and mail_to)):
            return None
        # A local name, such as root, is for the host's own mail system to deliver.
        return tuple(each for each in mail_to or () if "@" in each) if is_mail else ()

    def _claim(self, tx: Transaction) -> tuple[tuple[str, ...], list[News]]:
        """All that is due for one set of recipients goes in one message."""
        row = tx.channels.get(self._channel.id, lock=True)
        if not row or (self._due_at(tx, row) or tx.now + 1) > tx.now:
            return (), []
        by_recipients = defaultdict(list)
        for news in self._news(tx, row):
            if news.due_at <= tx.now:
                by_recipients[self._recipients(news.alert) or ()].append(news)
        row.runner, row.is_sending = self._context.id, 1
        tx.channels.save(row)
        # In turn, so that one address which the server refuses holds up no other.
        self._turn += 1
        return list(by_recipients.items())[self._turn % len(by_recipients)]

    def _save(self) -> None:
        if not self._unsaved:
            return
        news, error = self._unsaved
        if error and not self._is_failing:
            log.warning("alerts to %s fail, and are tried again: %s", self._channel.label, error)
        elif self._is_failing and not error:
            log.warning("alerts to %s have resumed", self._channel.label)
        self._is_failing = error is not None
        with self._context.transaction() as tx:
            if row := tx.channels.get(self._channel.id, lock=True):
                row.is_sending, row.error = 0, error
                if error:
                    _note_failure(row, tx.now)
                else:
                    _note_sent(tx, row, news)
                tx.channels.save(row)
        self._unsaved, self._quiet, self._is_sending = None, None, False


def _note_failure(row: ChannelRow, now: int) -> None:
    row.failing_since = row.failing_since or now
    wait = min(max(now - row.failing_since, _FIRST_RETRY), _LONGEST_RETRY)
    row.next_at = now + wait


def _note_sent(tx: Transaction, row: ChannelRow, sent: list[News]) -> None:
    known = {alert.id for alert in tx.alerts.all()}
    told = {id: each for id, each in _decode(row.told).items() if id in known}
    told |= {news.alert.id: once_told(news, told.get(news.alert.id), tx.now) for news in sent}
    row.told = msgspec.json.encode(told).decode()
    # Each message uses a minute of an allowance that builds up, to that of a short burst.
    earliest = tx.now - _BURST * _BETWEEN_MESSAGES
    row.next_at = (
        earliest if row.failing_since else max(row.next_at, earliest)
    ) + _BETWEEN_MESSAGES
    row.failing_since = None
