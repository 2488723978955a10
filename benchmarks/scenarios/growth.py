"""What must cost about the same with a million rows as with a thousand."""

from benchmarks.harness.plan import ENGINES, Engine, Scenario, Target, Trial

MILLION = 1_000_000
_SIZES = {"a million": MILLION, "a thousand": 1_000}


def history(engine: Engine, firings: int) -> Trial:
    sizes = {"firings": firings}
    return Trial(f"history on {engine}", "ours.history.write", engine, sizes, timeout=600)


def pending() -> Scenario:
    def trial(engine: Engine | None, size: str) -> Trial:
        sizes = {"pending": _SIZES[size]}
        if engine is None:
            return Trial(f"duetime in memory, {size}", "ours.pending.in_memory", None, sizes)
        stored = Trial(f"timers on {engine}", "ours.pending.store", engine, sizes, timeout=600)
        name = f"duetime on {engine}, {size}"
        return Trial(name, "ours.pending.stored", engine, sizes, after=stored)

    targets = [
        Target(
            f"{action} among a million pending timers, {engine or 'in memory'}",
            f"{action} ms",
            trial(engine, "a million"),
            [trial(engine, "a thousand")],
            at_most=3,
        )
        for engine in (None, *ENGINES)
        for action in ("fire one", "cancel one target")
    ]
    return Scenario("pending", "firing and cancelling among a million pending timers", targets)


def pages() -> Scenario:
    def trial(engine: Engine, size: str) -> Trial:
        past = history(engine, _SIZES[size])
        name = f"duetime on {engine}, {size}"
        return Trial(name, "ours.pages.browse", engine, past.sizes, after=past)

    targets = [
        Target(
            f"{what} with a million firings of history, {engine}",
            figure,
            trial(engine, "a million"),
            [trial(engine, "a thousand")],
            at_most=3,
        )
        for engine in ENGINES
        for what, figure in {"the report": "report ms", "the worst page": "page * ms"}.items()
    ]
    return Scenario("pages", "the report and every web page over a long history", targets)
