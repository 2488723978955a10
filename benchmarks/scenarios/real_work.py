"""Work that writes a row, and a database that has been in use for a while."""

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial


def transactions() -> Scenario:
    def target(where: str, engine: Engine, tenants: int, workers: int, ms: int = 0) -> Target:
        def trial(who: str, module: str, connections: int) -> Trial:
            options = {"connections": connections, "round_trip_ms": ms}
            function = f"{module}.write_rows"
            return Trial(f"{who}, {where}", function, engine, {"tenants": tenants}, options)

        return Target(
            f"a fan-out that writes a row in `fire.transaction()`, {where}",
            "commit /s",
            trial("duetime", "ours.real_work", workers),
            [trial("bare SQL", "peers.bare_sql", 1 if engine == "SQLite" else workers)],
            at_least=0.4,
        )

    targets = [
        target("SQLite", "SQLite", 10_000, 16),
        target("PostgreSQL", "PostgreSQL", 10_000, 16),
        target("PostgreSQL 20 ms away", "PostgreSQL", 1_000, 16, ms=20),
        target("PostgreSQL 20 ms away, 64 workers", "PostgreSQL", 3_000, 64, ms=20),
    ]
    return Scenario("transactions", "a fan-out whose work writes a row, exactly once", targets)


def sessions() -> Scenario:
    def target(engine: Engine, driver: str) -> Target:
        def trial(who: str, module: str, connections: int) -> Trial:
            options = {"driver": driver, "connections": connections}
            function = f"{module}.write_through_a_session"
            return Trial(f"{who}, {driver}", function, engine, {"tenants": 5_000}, options)

        return Target(
            f"a fan-out that calls `fire.complete` in a SQLAlchemy session, {engine}, {driver}",
            "commit /s",
            trial("duetime", "ours.real_work", 16),
            [trial("bare session", "peers.bare_session", 1 if engine == "SQLite" else 16)],
            at_least=0.4,
        )

    targets = [
        target("SQLite", "pysqlite"),
        target("SQLite", "aiosqlite"),
        target("PostgreSQL", "psycopg"),
        target("PostgreSQL", "asyncpg"),
    ]
    return Scenario("sessions", "the same, through the work's own SQLAlchemy session", targets)


def django() -> Scenario:
    def trial(who: str, module: str, engine: Engine, connections: int, max_age: int = 600) -> Trial:
        sizes, options = {"tenants": 3_000}, {"connections": connections, "max_age": max_age}
        name = f"{who}, {engine}, CONN_MAX_AGE {max_age}"
        return Trial(name, f"{module}.write_models", engine, sizes, options)

    targets = [
        Target(
            f"a fan-out that writes a Django model in `fire.transaction()`, {engine}",
            "commit /s",
            trial("duetime", "ours.in_django", engine, 16),
            [trial("bare atomic()", "peers.bare_django", engine, 1 if engine == "SQLite" else 16)],
            at_least=0.4,
        )
        for engine in ENGINES
    ]
    reconnecting = [trial("duetime", "ours.in_django", engine, 16, 0) for engine in ENGINES]
    return Scenario("django", "the same, through Django's ORM", targets, reconnecting)


def old_snapshot() -> Scenario:
    def trial(name: str, *, holds_snapshot: bool) -> Trial:
        function, options = "ours.real_work.lone_timer", {"holds_snapshot": holds_snapshot}
        return Trial(name, function, "PostgreSQL", {"firings": 100_000}, options)

    target = Target(
        "a lone timer after 100,000 firings, while an old snapshot is held, PostgreSQL",
        "round trip ms",
        trial("duetime, with a snapshot held", holds_snapshot=True),
        [trial("duetime, with none", holds_snapshot=False)],
        at_most=2,
    )
    return Scenario("old-snapshot", "a lone timer while vacuum is held back", [target])


def pruning() -> Scenario:
    def target(engine: Engine) -> Target:
        sizes = {"timers": 50_000, "seconds": 30}
        trial = Trial(f"duetime on {engine}", "ours.real_work.steady_load", engine, sizes)
        return Target(
            f"stored firings under a steady load, second half against first, {engine}",
            "most in the second half rows",
            trial,
            [trial],
            at_most=1.2,
            rival_figure="most in the first half rows",
        )

    about = "whether pruning keeps up with half the drain rate"
    return Scenario("pruning", about, [target(engine) for engine in ENGINES], runs_once=True)
