"""The next steps that several operations advise, as each surface would take them."""

from duetime.errors import Advice
from duetime.model.identity import schedule_of
from duetime.operations.phrases import command

SEE_THE_REPORT = "If it stays so, see " + Advice(
    "app.report().", cli="`duetime report`.", page="the overview."
)
GIVE_THE_KEY = Advice("pass target=.", cli="add --target KEY.", page="give it as the target.")
CATCH_UP_OR_DROP = (
    Advice(
        "catch_up=True replays them, and catch_up=False",
        cli="--catch-up (catch_up=True) replays them, and --drop-missed (catch_up=False)",
        page="catching up replays them, and the other choice",
    )
    + " drops them into the ledger."
)


def resume_recurrence(name: str, key: str) -> Advice:
    return Advice(
        f"app.recurrences.resume({name!r}, {key!r}, catch_up=True)",
        cli=command("recurrences", "resume", name, key, "--catch-up"),
        page="Resume on the recurrence's page, and catch up.",
    )


def resume(name: str, *, catch_up: bool = False) -> Advice:
    if catch_up:
        return Advice(
            f"app.resume({name!r}, catch_up=True)",
            cli=command("schedules", "resume", name, "--catch-up"),
            page="Resume on the schedule's page, and catch up.",
        )
    return Advice(
        f"app.resume({name!r})",
        cli=command("schedules", "resume", name),
        page="Resume on the schedule's page.",
    )


def show(id: str) -> Advice:
    return Advice(
        f"app.firing({id!r})", cli=command("firings", "show", id), page=f"open the firing {id}."
    )


def retry(id: str) -> Advice:
    return Advice(
        f"app.retry({id!r})",
        cli=command("firings", "retry", id),
        page="Retry on the firing's page",
    )


def retry_dead(name: str, target: str | None = None) -> Advice:
    return Advice(
        f"app.retry_dead({name!r}{f', target={target!r}' if target else ''})",
        cli=command(
            "firings", "retry", "--schedule", name, *(["--target", target] if target else [])
        ),
        page=f"open the dead letters of {name}",
    )


def fire(name: str, at: str, target: str | None) -> Advice:
    return Advice(
        f"app.fire({name!r}, at={at!r}{f', target={target!r}' if target else ''})",
        cli=command(
            "schedules", "fire", name, "--at", at, *(["--target", target] if target else [])
        ),
        page=f"Fire on the schedule's page, with this instant{' and target' if target else ''}.",
    )


def backfill(name: str, first: str, last: str) -> Advice:
    return Advice(
        f"app.backfill({name!r}, {first!r}, {last!r})",
        cli=command("schedules", "backfill", name, "--from", first, "--to", last),
    )


def retire(name: str) -> Advice:
    return Advice(f"app.retire({name!r})", cli=command("schedules", "retire", name))


def rewind(name: str) -> Advice:
    return Advice(f"app.rewind({name!r})", cli=command("schedules", "rewind", name))


def listing(queue: str, status: str) -> Advice:
    name = schedule_of(queue)
    return Advice(
        f"app.firings({queue!r}, status={status!r})",
        cli=command("firings", "list", *(["--schedule", name] if name else []), "--status", status),
        page=f"open its {status} firings.",
    )
