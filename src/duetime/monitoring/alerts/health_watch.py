"""Telling one channel that this runner is unhealthy. It keeps nothing in the database."""

from duetime.durations import HOUR, MINUTE, SECOND, roughly
from duetime.engine.log import log
from duetime.engine.runner import Runner
from duetime.engine.service import Service
from duetime.monitoring.alerts.channel import Channel, Message, Tone
from duetime.monitoring.alerts.wording import PREFIX, to_the_second
from duetime.monitoring.health import Health
from duetime.operations.phrases import command
from duetime.times import parse_time

_LONGEST_PATIENCE = 10 * SECOND
_RETRY, _REMINDER = 30 * SECOND, 4 * HOUR
_CALM_AFTER_A_RELAPSE = 15 * MINUTE


class HealthWatch(Service):
    """A moment's trouble, such as a failover, is not worth a message."""

    def __init__(self, runner: Runner, health: Health, channel: Channel) -> None:
        super().__init__()
        self._patience = min(runner.context.settings.lease // 3, _LONGEST_PATIENCE)
        self.poll = max(self._patience // 3, SECOND // 4)
        self._runner, self._health, self._channel = runner, health, channel
        self._ill_since: int | None = None
        self._ill_at = self._send_at = self._calm_needed = 0
        self._untold: str | None = None
        """What has lasted long enough to be told of, though it may be over by the time it is."""
        self._has_told = False
        self._recovered_at: int | None = None

    def step(self) -> None:
        if self._runner.should_stop.is_set():
            return
        problems, now = self._health.problems(), self._runner.context.monotonic()
        if problems:
            self._ill_at, self._ill_since = now, self._ill_since or now
            if now - self._ill_since >= self._patience:
                self._untold = "\n".join(problems)
        elif not (self._untold or self._has_told):
            self._ill_since = None
        if self._ill_since is None:
            return
        if self._untold and (problems or not self._has_told):
            self._tell_of_trouble(self._untold, now - self._ill_since, now)
        elif self._has_told and now - self._ill_at >= self._calm_needed:
            self._tell_of_recovery(self._ill_at - self._ill_since, now)

    def close(self) -> None:
        if failure := self._runner.failure:
            self._channel.hurry()
            self._send("has stopped", f"It failed, and fires nothing more: {failure}")

    def _tell_of_trouble(self, problems: str, lasted: int, now: int) -> None:
        if now >= self._send_at:
            what = "is still unhealthy" if self._has_told else "is unhealthy"
            is_sent = self._send(what, f"{problems}\nThat began {roughly(lasted)} ago.")
            self._has_told |= is_sent
            self._send_at = now + (_REMINDER if is_sent else _RETRY)
            is_relapse = self._recovered_at is not None and now - self._recovered_at < HOUR
            self._calm_needed = _CALM_AFTER_A_RELAPSE if is_relapse else 0

    def _tell_of_recovery(self, lasted: int, now: int) -> None:
        if self._send("has recovered", f"It was unhealthy for {roughly(lasted)}.", "success"):
            self._ill_since, self._untold, self._has_told = None, None, False
            self._send_at, self._recovered_at = 0, now
        else:
            self._calm_needed = now - self._ill_at + _RETRY

    def _send(self, what: str, details: str, tone: Tone = "failure") -> bool:
        context = self._runner.context
        headline = f"runner {context.name} {what}"
        when = to_the_second(parse_time(context.clock.time()))
        advice = f"To see what it means for the work: {command('report')}"
        body = f"{headline}.\nWhen: {when}\n{details}\n{advice}"
        if error := self._channel.send(Message(PREFIX + headline, body, tone)):
            log.warning("could not tell %s that this %s: %s", self._channel.label, headline, error)
        return error is None
