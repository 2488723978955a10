"""These run under Django's test runner and under pytest-django, on each kind of database."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor
from unittest import skipIf

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.test import TestCase, TransactionTestCase

from duetime.django import app
from duetime.testing import Simulation
from shop.models import Note, notes
from shop.schedules import write, write_async
from tests.support.fires import eventually

IN_MEMORY = "sqlite" in settings.DATABASES["default"]["ENGINE"]


class Both:
    def setUp(self):
        assert not list(app.firings()) and not list(app.ledger()), "an earlier test left records"

    def test_a_timer_vanishes_with_its_savepoint_or_transaction(self):
        with transaction.atomic():
            kept = app.schedule_after("1h", write, input={"text": "kept"})
            with transaction.atomic():
                lost = app.schedule_after("1h", write, input={"text": "lost"})
                assert lost.status == "pending"
                transaction.set_rollback(True)
        with transaction.atomic():
            assert kept.cancel()
            transaction.set_rollback(True)
        assert [firing.id for firing in app.firings(status="pending")] == [kept.id]

    def test_simulated_work_sees_the_tests_rows_and_writes_once(self):
        Note.objects.create(text="mine")
        with Simulation(app) as sim:
            app.schedule_after("1h", write, input={"text": "plain", "fail": True})
            app.schedule_after("1h", write_async, input={"text": "async"})
            sim.advance("4h")
            assert {firing.status for firing in app.firings(until=sim.now)} == {"completed"}
            assert app.pending_count() == 1
            assert next(app.firings("count")).result == Note.objects.count()
        # A TestCase never commits, so as ever it runs no on_commit hook.
        hooks = [] if isinstance(self, TestCase) else ["after plain"]
        assert notes() == [*hooks, "async", "mine", "plain"]

    def test_recurrences_roll_back_and_fire_in_a_simulation(self):
        name = self.id()

        @app.schedule(name=name, scope="per_recurrence")
        def remind(fire, text: str):
            Note.objects.create(text=f"{fire.target} {text}")

        with Simulation(app, "2100-01-01T00:30:00Z") as sim:
            assert not list(app.recurrences.list()), "an earlier test left recurrences"
            app.recurrences.put(name, "kept", "hourly", input={"text": "hi"})
            with transaction.atomic():
                app.recurrences.put(name, "lost", "hourly", input={"text": "hi"})
                app.recurrences.remove(name, "kept")
                transaction.set_rollback(True)
            sim.advance("2h")
            assert app.recurrences.get(name, "kept").last.status == "completed"
        assert notes() == ["kept hi"] * 2

    def test_work_takes_turns_at_the_connection_and_may_sleep(self):
        @app.use_case(name=self.id())
        def nap(fire):
            sim.sleep("1h")
            write(fire, fire.target)

        with Simulation(app) as sim:
            for number in range(20):
                app.schedule_after(0, nap, target=number)
            sim.advance("30m")
            assert not notes()
            sim.advance("2h")
        assert len([note for note in notes() if note.isdigit()]) == 20

    def test_work_may_use_threads_but_not_nest_its_block(self):
        @app.use_case(name=self.id())
        def work(fire):
            with ThreadPoolExecutor(1) as pool:
                assert pool.submit(app.pending_count).result() == 0
            with transaction.atomic(), fire.transaction():
                pass

        with Simulation(app) as sim:
            timer = copy.deepcopy(app.schedule_after(0, work))
            sim.advance(0)
            assert "outermost" in app.firing(timer.id).error

    async def test_from_a_coroutine(self):
        await Note.objects.acreate(text="mine")
        async with Simulation(app) as sim:
            await sim.aio.advance("4h")
            assert [firing.result for firing in await app.aio.firings("count")] == [1]

    def test_firing_by_hand_and_the_commands(self):
        Note.objects.create(text="mine")
        assert app.fire("count") == {"completed": 1}
        assert next(app.firings("count")).result == 1
        call_command("duetime", "firings", "list", stdout=(out := io.StringIO()))
        assert "count@" in out.getvalue()
        with self.assertRaises(CommandError):
            call_command("duetime", "schedules", "pause", "nothing", stderr=out)
        assert app.report().findings


class InTestCase(Both, TestCase):
    pass


class InTransactionTestCase(Both, TransactionTestCase):
    @skipIf(IN_MEMORY, "no other connection can reach it")
    def test_a_real_runner_and_an_isolated_child_use_the_test_database(self):
        from shop.apart import write_apart

        with app.running():
            with transaction.atomic():
                timer = app.schedule_after(0, write_apart, input={"text": "apart"})
            eventually(lambda: app.firing(timer.id).attempts == 1 and timer.status == "pending")
            app.retry(timer.id)
            eventually(lambda: len(notes()) == 2)
        assert notes() == ["after apart", "apart"]
        assert connection.settings_dict["NAME"].startswith("test_")
