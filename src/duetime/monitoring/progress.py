"""Whether a runner's own threads still turn. Unlike health, it asks if a restart would help."""

from duetime.engine.runner import Runner


class Progress:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._excused_at: int | None = None

    def stuck_service(self) -> str | None:
        """The name of one that has made no step for longer than the database could explain."""
        runner, now = self._runner, self._runner.context.monotonic()
        if self._excused_at is None or runner.outage.error or runner.should_stop.is_set():
            self._excused_at = now
        # A step that waits for a silent database gives up within the store's timeout.
        patience = 2 * runner.context.store_timeout
        for name, service in runner.vital_services().items():
            if now - max(service.stepped_at or 0, self._excused_at) > service.poll + patience:
                return name
        return None
