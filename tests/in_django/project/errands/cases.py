"""What each framework's tasks do under a simulation. `test_tasks.py` runs these."""

import asyncio
from concurrent.futures import CancelledError
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from http import HTTPStatus
from importlib import import_module
from unittest import mock, skipUnless

from django.conf import settings
from django.db import transaction
from django.test import TestCase, override_settings

from duetime import Fail, Skip
from duetime.django import app
from duetime.django.tasks import Backend
from duetime.errors import UsageError
from duetime.testing import Simulation
from errands import tasks
from errands.models import notes

SIGNALS = ("task_enqueued", "task_started", "task_finished")


def classes(result):
    return [error.exception_class for error in result.errors]


class Cases:
    def setUp(self):
        self.api, self.tasks = import_module(self.framework), tasks.OF[self.framework]
        self.errors = import_module(f"{self.framework}.exceptions")
        self.heard = []
        for framework in tasks.FRAMEWORKS:
            for name in SIGNALS:
                self.listen(framework, name)

    def listen(self, framework, name):
        def hear(task_result, **_):
            self.heard.append((name if framework == self.framework else framework, task_result))

        signal = getattr(import_module(f"{framework}.signals"), name)
        signal.connect(hear, sender=Backend, weak=False)
        self.addCleanup(signal.disconnect, hear, sender=Backend)

    def finished(self, result):
        return [each for name, each in self.heard if (name, each.id) == (SIGNALS[2], result.id)]

    @contextmanager
    def simulation(self):
        with Simulation(app) as tasks.sim:
            yield tasks.sim

    def test_a_task_from_enqueue_to_result(self):
        with self.simulation() as sim:
            start, due = sim.now, sim.now + timedelta(minutes=5)
            result = self.tasks.write.using(queue_name="mail", run_after=due).enqueue("hello")
            sim.advance("4m")
            assert self.tasks.write.get_result(result.id) == result and not notes()
            assert (result.status, result.attempts, result.started_at) == ("READY", 0, None)
            sim.advance("2m")
            result = self.tasks.write.get_result(result.id)
            firing = app.firing(result.id)
        assert type(result) is self.api.TaskResult and notes() == ["hello"]
        assert result.status is self.api.TaskResultStatus.SUCCESSFUL and result.attempts == 1
        assert result.return_value.startswith("duetime")
        assert (result.enqueued_at, result.started_at, result.finished_at) == (start, due, due)
        assert (firing.use_case, firing.name) == ("tasks:mail", result.task.module_path)
        heard = [(name, each.status) for name, each in self.heard]
        assert heard == list(zip(SIGNALS, ("READY", "RUNNING", "SUCCESSFUL"), strict=True))
        assert self.finished(result) == [result]

    async def test_a_coroutine_runs_on_the_runners_loop(self):
        async with Simulation(app) as sim:
            result = await self.tasks.write_async.aenqueue(text="async")
            await sim.aio.advance("1s")
            result = await self.tasks.write_async.aget_result(result.id)
        assert result.return_value == [result.id, id(asyncio.get_running_loop())]
        assert self.finished(result) == [result]

    def test_arguments_and_results_keep_the_meaning_of_json(self):
        same = [{"$decimal": "1"}, {"$$a": 1.0}, 2**70, 1e22, "\0é", "2026-01-01T00:00:00Z", None]
        with self.simulation() as sim:
            result = self.tasks.echo.enqueue(*same, fire=(b"a", {1: HTTPStatus.OK}), task=True)
            sim.advance("1s")
            result = self.tasks.echo.get_result(result.id)
            for unfit in (Decimal(1), sim.now, float("inf"), "x" * 300_000):
                with self.assertRaises((TypeError, ValueError)):
                    self.tasks.echo.enqueue(unfit)
            assert not app.pending_count()
        wanted = repr([same, {"fire": ["a", {"1": 200}], "task": True}])
        assert repr(result.return_value) == repr([result.args, result.kwargs]) == wanted

    def test_what_has_no_result(self):
        with transaction.atomic():
            lost = self.tasks.echo.enqueue()
            lost.refresh()
            transaction.set_rollback(True)
        timer = app.schedule_after("1h", "other", input={"task": "no task"})
        elsewhere = self.tasks.echo.using(backend="any").enqueue()
        for id in (lost.id, timer.id, elsewhere.id, "", "\0", "count@20260101T000000Z", 7, None):
            with self.assertRaises(self.errors.TaskResultDoesNotExist):
                self.api.default_task_backend.get_result(id)

    def test_retries_and_then_a_retry_by_hand(self):
        with self.simulation() as sim:
            result, start = self.tasks.flaky.enqueue(2), sim.now
            sim.advance("1s")
            result.refresh()
            assert (result.status, result.attempts, self.finished(result)) == ("READY", 1, [])
            sim.advance("1m")
            result.refresh()
            assert result.status == "FAILED" and self.finished(result) == [result]
            assert classes(result) == [tasks.Declined] * 2
            assert result.errors[1].traceback.endswith("Declined: no 2\nValueError: a decoy\n")
            app.retry(result.id)
            result.refresh()
            assert (result.status, result.finished_at) == ("READY", None)
            sim.advance("1s")
            result.refresh()
        assert (result.return_value, result.attempts) == ([3, 2], 3)
        assert start == result.started_at < result.last_attempted_at

    def test_each_way_to_fail(self):
        wanted = {
            "set": [TypeError],
            "nan": [ValueError],
            "large": [UsageError],
            "verdict": [Fail],
            "skip": [Skip],
            "group": [ExceptionGroup] * 2,
            "long": [tasks.Declined] * 2,
            "hang": [TimeoutError] * 2,
        }
        with self.simulation() as sim:
            results = {how: self.tasks.misbehave.enqueue(how) for how in wanted}
            snoozed = self.tasks.misbehave.enqueue("snooze")
            sim.advance("5m")
            for result in (*results.values(), snoozed):
                result.refresh()
        for how, result in results.items():
            [heard] = self.finished(result)
            assert result.status == heard.status == "FAILED", how
            assert classes(result) == classes(heard) == wanted[how], (how, result.errors)
            assert result.attempts == len(wanted[how])
        assert (snoozed.status, snoozed.errors, self.finished(snoozed)) == ("READY", [], [])

    def test_cancelling_one_that_waits_and_one_that_runs(self):
        with self.simulation() as sim:
            waiting, running = self.tasks.echo.enqueue(), self.tasks.misbehave.enqueue("hang")
            assert app.cancel(waiting.id)
            sim.advance("1s")
            running.refresh()
            assert running.status == "RUNNING" and running.worker_ids[0] != "unknown"
            app.cancel_firing(running.id)
            sim.advance("30s")
            for attempts, result in enumerate((waiting, running)):
                result.refresh()
                assert (result.status, result.attempts) == ("FAILED", attempts)
                assert classes(result) == [CancelledError]
        assert [classes(each) for each in self.finished(running)] == [[CancelledError]]

    def test_a_path_that_no_longer_leads_to_a_task_runs_nothing(self):
        task = self.tasks.write
        with self.simulation() as sim:
            result = task.enqueue("late")
            with mock.patch.object(tasks, task.name, task.func):
                sim.advance("1m")
                result = self.api.default_task_backend.get_result(result.id)
                with self.assertRaisesMessage(self.errors.TaskException, "not a Task"):
                    task.enqueue("never")
            assert result.task.module_path == task.module_path and not notes()
            assert (result.status, classes(result)) == ("FAILED", [ImportError] * 2)
            app.retry(result.id)
            sim.advance("1s")
        assert notes() == ["late"]

    def test_queues_and_priority(self):
        for refused in ({"priority": 1}, {"queue_name": "other"}):
            with self.assertRaises(self.errors.TaskException):
                self.tasks.echo.using(**refused)
        with self.simulation() as sim:
            result = self.tasks.echo.using(backend="any", queue_name="other").enqueue()
            sim.advance("1s")
            result = self.api.task_backends["any"].get_result(result.id)
        assert (result.status, result.task.queue_name) == ("SUCCESSFUL", "other")

    def test_settings_that_a_test_overrides(self):
        ours = {"default": settings.TASKS["default"] | {"QUEUES": ["default", self.framework]}}
        with override_settings(TASKS=ours, USE_TZ=False, TIME_ZONE="Asia/Tokyo"):
            task = self.tasks.echo.using(queue_name=self.framework)
            with Simulation(app, start=datetime(2030, 1, 1, tzinfo=UTC)) as sim:
                due = datetime.fromisoformat("2030-01-01T09:01")
                result = task.using(run_after=due).enqueue()
                sim.advance("2m")
                result.refresh()
            assert result.finished_at == due
        assert self.tasks.echo.get_result(result.id).task.queue_name == self.framework

    def test_a_receiver_that_raises_changes_nothing(self):
        def broken(**_):
            raise RuntimeError

        signal = import_module(f"{self.framework}.signals").task_finished
        signal.connect(broken)
        self.addCleanup(signal.disconnect, broken)
        with self.simulation() as sim, self.assertLogs("django.dispatch"):
            result = self.tasks.echo.enqueue()
            sim.advance("1s")
            result.refresh()
        assert (result.status, result.attempts) == ("SUCCESSFUL", 1)


class OfThePackage(Cases, TestCase):
    framework = "django_tasks"


@skipUnless("django.tasks" in tasks.FRAMEWORKS, "it came with Django 6")
class OfDjango(Cases, TestCase):
    framework = "django.tasks"
