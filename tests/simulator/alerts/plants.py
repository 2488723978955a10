"""Bugs to plant in alerts."""

from unittest.mock import patch

from duetime.monitoring.alerts import sender
from duetime.monitoring.alerts.sender import Sender


def alert_sent_by_all():
    """A runner does not wait for the message that another is sending."""
    due_at = Sender._due_at

    def regardless(self, tx, row):
        if row:
            row.is_sending = 0
        return due_at(self, tx, row)

    return patch.object(Sender, "_due_at", regardless)


def alert_not_retried():
    """A message that the channel refused counts as sent."""
    send = Sender._send

    def send_and_hope(self, *claimed):
        send(self, *claimed)
        self._unsaved = self._unsaved[0], None

    return patch.object(Sender, "_send", send_and_hope)


def alerts_unlimited():
    """A channel has no rate."""
    return patch.object(sender, "_BETWEEN_MESSAGES", 0)


ALL = (alert_sent_by_all, alert_not_retried, alerts_unlimited)
