"""`run --ping` and `run --listen`."""

from duetime.engine.runner import Runner
from duetime.errors import Advice, needs_extra
from duetime.monitoring.health import Health
from duetime.monitoring.listener import Listener
from duetime.monitoring.ping import Pinger


def monitor(runner: Runner, *, ping: str | None = None, listen: str | int | None = None) -> None:
    """Call before the runner starts."""
    health = Health(runner)
    if ping:
        runner.add_ons.append(Pinger(runner, health, ping))
    if listen is not None:
        with needs_extra("web", Advice("listen=", cli="--listen")):
            from duetime.monitoring.metrics import Metrics

        metrics = Metrics(runner, health)
        runner.recorder.observers.append(metrics.observe)
        runner.add_ons.append(Listener(listen, health, metrics.text))
