"""The web service. It carries the runner, and the dashboard at /scheduler."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from fastapi import FastAPI, HTTPException
from jobs import app, end_trial, send_report
from models import Customer, Invoice, Report, Session
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from duetime.web import dashboard


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with app.running():
        yield


api = FastAPI(lifespan=lifespan)
api.mount("/scheduler", dashboard(app))


class SignUp(BaseModel):
    name: str = Field(pattern=r"^[a-z0-9-]{1,50}$")
    card: str
    tz: ZoneInfo = ZoneInfo("UTC")
    trial_days: int = Field(14, ge=0, le=365)


@api.post("/customers", status_code=201)
async def sign_up(form: SignUp) -> dict[str, str]:
    try:
        async with Session.begin() as session:
            session.add(Customer(name=form.name, tz=form.tz.key, card=form.card))
            timer = await app.aio.schedule_after(
                timedelta(days=form.trial_days),
                end_trial,
                input={"name": form.name},
                target=f"tenant:{form.name}",
                connection=session,
            )
    except IntegrityError:  # The timer is rolled back with the customer.
        raise HTTPException(409, "That name is taken.") from None
    return {"trial": timer.id}


@api.get("/customers/{name}/invoices")
async def invoices(name: str) -> list[dict[str, object]]:
    async with Session() as session:
        found = await session.scalars(select(Invoice).filter_by(customer=name).order_by("day"))
        return [{"day": each.day, "receipt": each.receipt} for each in found]


class ReportTime(BaseModel):
    cadence: str
    tz: str | None = None
    """A customer who has moved gives their new zone, which their bills follow too."""


@api.put("/customers/{name}/report-time")
async def set_report_time(name: str, form: ReportTime) -> dict[str, object]:
    async with Session.begin() as session:
        if not (customer := await session.get(Customer, name)):
            raise HTTPException(404, "There is no such customer.")
        tz = form.tz or customer.tz
        try:
            cadence = await app.aio.recurrences.check(send_report, form.cadence, tz=tz)
            recurrence = await app.aio.recurrences.put(
                send_report,
                name,
                form.cadence,
                tz=tz,
                input={"name": name},
                owner=f"tenant:{name}",
                connection=session,
            )
        except ValueError as error:
            raise HTTPException(422, str(error).splitlines()[0]) from None
        customer.tz = str(recurrence.tz)
    first, zone = recurrence.next_at, ZoneInfo(customer.tz)
    coming = [first, *islice(cadence.instants(first), 2)] if first else []
    return {"words": cadence.describe(), "next": [at.astimezone(zone) for at in coming]}


@api.get("/customers/{name}/reports")
async def reports(name: str) -> list[dict[str, object]]:
    async with Session() as session:
        found = await session.scalars(select(Report).filter_by(customer=name).order_by("id"))
        return [{"at": each.local_time, "invoices": each.invoices} for each in found]
