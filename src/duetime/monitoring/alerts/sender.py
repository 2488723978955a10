"""Telling one channel what it has not been told. On a thread of its own, it delays nothing."""

from collections import defaultdict

import msgspec

from duetime.durations import MINUTE, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.running.handlers import work_for
from duetime.engine.service import AGAIN, Service
from duetime.monitoring.alerts.channel import LONGEST_SEND, Channel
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
        self._is_failing = False
        self._retry_at = 0
        """By the monotonic clock. It is not shared, since another runner may get through."""
        self._context, self._channel, self._turn = context, channel, -1
        self._quiet: tuple[tuple[int, ...], int | None] | None = None
        """While the alerts have this fingerprint, nothing is due before this time."""
        self._claimed: tuple[tuple[str, ...], list[News]] | None = None
        self._unsaved: tuple[list[News], str | None] | None = None
        """Kept through an outage, so that what was sent is not sent again."""
        self._is_sending = False

    def send_the_rest(self) -> None:
        """Once its own thread has been stopped, unless the channel has failed or hangs."""
        self._channel.hurry()
        while not self._is_failing and not self._is_sending and self.step() == AGAIN:
            pass

    def step(self) -> int | None:
        context = self._context
        if context.started_at is None:
            return None
        if self._claimed:
            self._send(*self._claimed)
        self._save()
        if (wait := self._retry_at - context.monotonic()) > 0:
            return wait
        with context.read() as tx:
            fingerprint, now = tx.alerts.fingerprint(), tx.now
            known, due_at = self._quiet or (None, None)
            if known != fingerprint or (due_at is not None and due_at <= now):
                due_at = self._due_at(tx, tx.channels.get(self._channel.id))
                self._quiet = fingerprint, due_at
        if due_at is None or due_at > now:
            return None if due_at is None else due_at - now
        with context.transaction() as tx:
            claimed = self._claim(tx)
        # Sending is a step of its own, since an outage counts as over only when a step ends.
        self._claimed = claimed
        return AGAIN if claimed else None

    def _send(self, mail_to: tuple[str, ...], news: list[News]) -> None:
        self._claimed, self._is_sending = None, True
        error = self._channel.send(message_about(news, self._context.model), mail_to)
        if error and not self._is_failing:
            log.warning("alerts to %s fail, and are tried again: %s", self._channel.label, error)
        elif self._is_failing and not error:
            log.warning("alerts to %s have resumed", self._channel.label)
        self._unsaved, self._is_failing = (news, error), error is not None

    def _due_at(self, tx: Transaction, row: ChannelRow | None) -> int | None:
        if not row or not (news := self._news(tx, row)):
            return None
        # A runner that is stopping sends the rest after it has given up its lease.
        is_held = row.is_attended or abs(tx.now - row.seen_at) < LONGEST_SEND
        if row.is_sending and is_held and row.runner != self._context.id:
            return tx.now + SECOND
        return max(1, min(each.due_at for each in news), _next_at(row, tx.now))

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

    def _claim(self, tx: Transaction) -> tuple[tuple[str, ...], list[News]] | None:
        """All that is due for one set of recipients goes in one message."""
        row = tx.channels.get(self._channel.id, lock=True)
        if not row or (self._due_at(tx, row) or tx.now + 1) > tx.now:
            return None
        by_recipients = defaultdict(list)
        for news in self._news(tx, row):
            if news.due_at <= tx.now:
                by_recipients[self._recipients(news.alert) or ()].append(news)
        row.runner, row.is_sending, row.seen_at = self._context.id, 1, tx.now
        tx.channels.save(row)
        # In turn, so that one address which the server refuses holds up no other.
        self._turn += 1
        return list(by_recipients.items())[self._turn % len(by_recipients)]

    def _save(self) -> None:
        if not self._unsaved:
            return
        news, error = self._unsaved
        with self._context.transaction() as tx:
            row, now = tx.channels.get(self._channel.id, lock=True), tx.now
            # Otherwise it is noted already, or another has taken over, or a failover lost it.
            if row and row.is_sending and row.runner == self._context.id:
                row.is_sending, row.error = 0, error
                row.failing_since = (row.failing_since or now) if error else None
                if not error:
                    _note_sent(tx, row, news)
                tx.channels.save(row)
        if error:
            failing_for = now - ((row and row.failing_since) or now)
            wait = min(max(failing_for, _FIRST_RETRY), _LONGEST_RETRY)
            self._retry_at = self._context.monotonic() + wait
        self._unsaved, self._quiet, self._is_sending = None, None, False


def _next_at(row: ChannelRow, now: int) -> int:
    """A clock that was far ahead, and has been put right, must not silence the channel."""
    return row.next_at if row.next_at <= now + _BURST * _BETWEEN_MESSAGES else now


def _note_sent(tx: Transaction, row: ChannelRow, sent: list[News]) -> None:
    known = {alert.id for alert in tx.alerts.all()}
    told = {id: each for id, each in _decode(row.told).items() if id in known}
    told |= {news.alert.id: once_told(news, told.get(news.alert.id), tx.now) for news in sent}
    row.told = msgspec.json.encode(told).decode()
    # Each message uses a minute of an allowance that builds up, to that of a short burst.
    earliest = tx.now - (_BURST - 1) * _BETWEEN_MESSAGES
    row.next_at = max(_next_at(row, tx.now), earliest) + _BETWEEN_MESSAGES
