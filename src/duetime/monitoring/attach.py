"""`run --ping` and `run --listen`."""

from duetime.engine.runner import Runner
from duetime.errors import needs_extra
from duetime.monitoring.health import Health


def monitor(runner: Runner, *, ping: str | None = None, listen: str | int | None = None) -> None:
    """Call before the runner starts."""
    health = Health(runner)
    if ping:
        from duetime.monitoring.ping import Pinger

        runner.add_ons.append(Pinger(runner, health, ping))
    if listen is not None:
        from duetime.monitoring.listener import Listener

        with needs_extra("web", "--listen"):
            from duetime.monitoring.metrics import Metrics

        metrics = Metrics(runner, health)
        runner.recorder.observers.append(metrics.observe)
        runner.add_ons.append(Listener(listen, health, metrics.text))
