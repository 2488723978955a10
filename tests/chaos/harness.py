"""Three real runners, a seeded series of faults, and an audit of what they leave behind."""

import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from duetime import Target
from duetime.durations import SECOND
from duetime.errors import StoreUnavailable
from duetime.times import parse_time
from tests.chaos import runner
from tests.support.fires import eventually
from tests.support.proxy import Proxy
from tests.support.servers import Postgres

TENANTS = ["a", "b", "c", "d"]


class Chaos:
    def __init__(self, db, folder, seed, *, postgres=None, fenced=True):
        self.dealt = Counter()
        self._proxy = postgres and Proxy(postgres.port)
        self._db = db = self._proxy.url(db) if postgres else db
        self._first, self._postgres, self._fenced = postgres, postgres, fenced
        self._chance = random.Random(seed)
        self._log = Path(folder, "runners.log")
        self._app = runner.declare(db)
        self._store = self._app._context.store
        self._faults = [self.kill, self.freeze, self.terminate]
        if postgres:
            self._faults += [self.restart, self.failover, self.standby, self.partition]

    def __enter__(self):
        self._app.tenants.add_many(map(Target, TENANTS))
        with self._store.transaction() as tx:
            tx.session.run("CREATE TABLE effects (firing TEXT NOT NULL)")
        self._runners = [self._start() for _ in range(3)]
        return self

    def __exit__(self, *_):
        for process in self._runners:
            process.kill()
            process.wait()
        self._store.close()
        if self._proxy:
            self._proxy.close()
            self._retire(self._postgres)

    def deal(self, count):
        """Each kind once, in a shuffled order, and so on."""
        rounds = range(count // len(self._faults) + 1)
        deck = [f for _ in rounds for f in self._chance.sample(self._faults, len(self._faults))]
        for fault in deck[:count]:
            self.deal_one(fault)

    def deal_one(self, fault):
        self._wait_for_progress()
        self._log_size = self._log.stat().st_size
        fault(self._victim())
        self.dealt[fault.__name__] += 1

    def kill(self, victim):
        victim.kill()
        self._replace(victim)

    def terminate(self, victim):
        victim.terminate()
        assert victim.wait(60) == 0, self._log.read_text()[-3000:]
        self._replace(victim)

    def freeze(self, victim):
        """Past its lease. If it holds SQLite's lock, nobody can take over until it thaws."""
        victim.send_signal(signal.SIGSTOP)
        enough = time.monotonic() + 3 * runner.LEASE
        eventually(lambda: victim.pid not in self._enrolled() or time.monotonic() > enough)
        victim.send_signal(signal.SIGCONT)

    def restart(self, _):
        self._postgres.stop(self._chance.choice(["fast", "immediate"]))
        self._postgres.start()

    def failover(self, _):
        """To a replica that has missed the last commits, some of them claims and completions."""
        old, self._postgres = self._postgres, Postgres(standby_of=self._postgres)
        self._postgres.promote()
        self._wait_for_progress()
        self._proxy.move_to(self._postgres.port)
        self._retire(old)

    def standby(self, _):
        """The address leads to a read-only server for a while. Those connections stay open."""
        with closing(Postgres(standby_of=self._postgres)) as standby:
            self._proxy.move_to(standby.port)
            eventually(lambda: "read-only" in self._new_log())
            self._proxy.to = self._postgres.port
            self._wait_for_progress()

    def partition(self, _):
        """Every connection falls silent, and new ones work."""
        self._proxy.silence()
        self._wait_for_progress()
        self._proxy.drop_silent()

    def _retire(self, server):
        if server is self._first:
            server.stop("immediate")
        else:
            server.close()

    def _new_log(self):
        with self._log.open("rb") as log:
            log.seek(self._log_size)
            return log.read().decode(errors="replace")

    def audit(self):
        """Once everything up to now has had its time: the firings seen, and what is wrong."""
        end = self._ask("SELECT NOW()")[0][0]
        try:
            eventually(lambda: self._is_settled_through(end), 120)
        except AssertionError:
            return [], ["firings are stuck"]
        firings = [f for f in self._app.firings() if parse_time(f.at) <= end]
        effects = Counter(id for (id,) in self._ask("SELECT firing FROM effects"))
        wrong = [
            f"{f.id} is {f.status} with {effects[f.id]} effects"
            for f in firings
            if effects[f.id] != (f.status == "completed")
            or (f.schedule in runner.RUN_ALL and f.status != "completed")
        ]
        return firings, wrong + self._unaccounted(firings, end)

    def doubled_effects(self):
        return self._ask("SELECT firing FROM effects GROUP BY firing HAVING count(*) > 1")

    def _unaccounted(self, firings, end):
        records = Counter((f.schedule, f.target, parse_time(f.at)) for f in firings)
        wrong = []
        for entry in self._app.ledger():
            if entry.kind == "dropped":
                span = range(parse_time(entry.first), parse_time(entry.last) + 1, SECOND)
                records.update((entry.schedule, None, instant) for instant in span)
                wrong += [f"{entry.schedule} dropped instants"] * (entry.schedule in runner.RUN_ALL)
        first_seen = dict(self._ask("SELECT schedule, min(since) FROM duetime_terms GROUP BY 1"))
        for name in self._app._context.model.schedules:
            for instant in range((first_seen[name] // SECOND + 1) * SECOND, end + 1, SECOND):
                for target in TENANTS if name == "tenants" else [None]:
                    if (count := records[name, target, instant]) != 1:
                        wrong.append(f"{name} {target} at {instant} has {count} records")
        return wrong

    def _is_settled_through(self, end):
        return not self._ask(
            f"""SELECT 1 FROM duetime_cursors WHERE planned_through < {end}
                UNION ALL SELECT 1 FROM duetime_expansions WHERE instant <= {end}
                UNION ALL SELECT 1 FROM duetime_firings WHERE state <= 3 AND instant <= {end}"""
        )

    def _wait_for_progress(self):
        eventually(self._all_are_enrolled, 120)
        count = "SELECT count(*) FROM effects"
        goal = self._ask(count)[0][0] + self._chance.randrange(1, 12)
        eventually(lambda: self._ask(count)[0][0] >= goal, 120)

    def _all_are_enrolled(self):
        for process in self._runners:
            if process.poll() is not None:
                last_words = self._log.read_text().partition(" CRITICAL ")[2][:3000]
                raise AssertionError(f"a runner exited with {process.returncode}: {last_words}")
        return {process.pid for process in self._runners} <= self._enrolled()

    def _victim(self):
        """One that is in the middle of some work."""
        query = """SELECT name FROM duetime_runners
                   WHERE id IN (SELECT runner FROM duetime_firings WHERE state = 2)"""
        return self._chance.choice(
            eventually(lambda: [p for p in self._runners if p.pid in self._pids(query)], 120)
        )

    def _enrolled(self):
        return self._pids("SELECT name FROM duetime_runners")

    def _pids(self, query):
        return {int(name.rpartition(":")[2]) for (name,) in self._ask(query)}

    def _ask(self, query):
        def answer():
            try:
                with self._store.read(SECOND) as tx:
                    return [tx.session.rows(query)]
            except StoreUnavailable:
                return None

        return eventually(answer)[0]

    def _replace(self, process):
        process.wait()
        self._runners[self._runners.index(process)] = self._start()

    def _start(self):
        argv = [sys.executable, runner.__file__, self._db, "fenced" if self._fenced else "unfenced"]
        with self._log.open("a") as log:
            return subprocess.Popen(argv, stderr=log)
