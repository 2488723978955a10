"""A box office that holds seats for a while, and takes them back if the offer is not accepted."""

import os
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from duetime import App, Fire, Retry

DATABASE = os.environ.get("OFFERS_DB", "offers.db")
HOLD_SECONDS = float(os.environ.get("OFFERS_HOLD_SECONDS", "30"))
SCHEMA = """
    CREATE TABLE IF NOT EXISTS stock AS SELECT 100 AS seats;
    CREATE TABLE IF NOT EXISTS offers (
        id INTEGER PRIMARY KEY, status TEXT NOT NULL DEFAULT 'open', expires_at REAL NOT NULL
    );
"""

app = App(db=DATABASE)


@app.use_case(retry=Retry(max_attempts=5))
def expire_offer(fire: Fire, offer: int) -> None:
    # Giving a seat back twice would be wrong, so it commits with the timer's completion.
    with fire.transaction() as db:
        db.execute("UPDATE offers SET status = 'expired' WHERE id = ?", [offer])
        release_seat(db)


def release_seat(db: sqlite3.Connection) -> None:
    db.execute("UPDATE stock SET seats = seats + 1")


def make_offer(request: Request) -> JSONResponse:
    expires_at = time.time() + HOLD_SECONDS
    with transaction() as db:
        offer = db.execute("INSERT INTO offers (expires_at) VALUES (?)", [expires_at]).lastrowid
        app.schedule_at(
            expires_at, expire_offer, input={"offer": offer}, target=f"offer:{offer}", connection=db
        )
        if not db.execute("UPDATE stock SET seats = seats - 1 WHERE seats > 0").rowcount:
            raise HTTPException(409, "Sold out.")  # Takes the offer and its timer with it.
    return JSONResponse({"id": offer}, 201)


def accept_offer(request: Request) -> JSONResponse:
    offer = request.path_params["id"]
    with transaction() as db:
        in_time = db.execute(
            "UPDATE offers SET status = 'accepted' WHERE id = ? AND expires_at > ?",
            [offer, time.time()],
        ).rowcount
        # If a runner has just claimed the timer, the cancel loses and says so.
        if not in_time or not app.cancel_target(f"offer:{offer}", connection=db):
            raise HTTPException(410, "This offer is not open.")
    return JSONResponse({"id": offer, "status": "accepted"})


def overview(request: Request) -> JSONResponse:
    with transaction() as db:
        [(seats,)] = db.execute("SELECT seats FROM stock")
        offers = dict(db.execute("SELECT id, status FROM offers"))
    return JSONResponse({"seats": seats, "offers": offers})


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(DATABASE, timeout=30)) as db, db:
        yield db


@asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[None]:
    with transaction() as db:
        db.executescript(SCHEMA)
    yield


web = Starlette(
    routes=[
        Route("/", overview),
        Route("/offers", make_offer, methods=["POST"]),
        Route("/offers/{id:int}/accept", accept_offer, methods=["POST"]),
    ],
    lifespan=lifespan,
)
