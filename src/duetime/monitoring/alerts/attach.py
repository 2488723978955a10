"""Giving a runner its alerts, and trying the channels."""

import socket

from duetime.engine.log import log
from duetime.engine.runner import Runner
from duetime.engine.service import AGAIN
from duetime.errors import StoreError, UsageError
from duetime.monitoring.alerts.channel import Message, channels_for
from duetime.monitoring.alerts.gatherer import Gatherer
from duetime.monitoring.alerts.health_watch import HealthWatch
from duetime.monitoring.alerts.sender import Sender
from duetime.monitoring.alerts.urls import OPTION, VARIABLE, Notify, urls_of
from duetime.monitoring.alerts.wording import PREFIX
from duetime.monitoring.health import Health


def alert(runner: Runner, urls: list[str], *, with_health: bool = True) -> None:
    """Call before the runner starts."""
    channels, context = channels_for(urls), runner.context
    gatherer = Gatherer(context, {channel.id: channel.label for channel in channels})
    senders = [Sender(context, channel) for channel in channels]
    runner.heartbeat.on_enrol.append(gatherer.declare)
    runner.recorder.observers.append(gatherer.note_recorded)
    runner.add_ons += [gatherer, *senders]
    if with_health:
        health = Health(runner)
        runner.watchers += [HealthWatch(runner, health, channel) for channel in channels]

    def send_the_rest() -> None:
        """The next start would, but with --once that may be a day away."""
        try:
            while not runner.outage.error and gatherer.step() == AGAIN:
                pass
            for sender in senders:
                if not runner.outage.error:
                    sender.send_the_rest()
        except StoreError as error:
            log.warning("alerts that are due wait for the next runner: %s", error)

    runner.on_closed.append(send_the_rest)


def send_test(notify: Notify) -> dict[str, str | None]:
    """By each channel's label, why it failed, or None."""
    if not (urls := urls_of(notify)):
        raise UsageError(
            "there is nowhere to send it. Give a URL with " + OPTION + f" or {VARIABLE}."
        )
    body = f"This is a test from {socket.gethostname()}. Alerts will arrive as this did."
    message = Message(PREFIX + "a test", body, "info")
    return {channel.label: channel.send(message) for channel in channels_for(urls)}
