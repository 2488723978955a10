"""The work that time triggers: each customer's daily bill, their report, and their trial's end."""

from collections.abc import AsyncIterator

import httpx
import payments
from models import DATABASE_URL, Base, Customer, Invoice, Report, Session, engine
from sqlalchemy import func, select, update

from duetime import App, Fail, Fire, Retry, Skip, Snooze, Target

app = App(db=DATABASE_URL)


@app.lifespan
async def resources() -> AsyncIterator[dict[str, object]]:
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    transport = httpx.MockTransport(payments.answer)  # Leave this out to reach a real provider.
    async with httpx.AsyncClient(base_url="https://payments.example", transport=transport) as http:
        yield {"http": http}
    await engine.dispose()


@app.tenants.source
async def customers() -> list[Target]:
    async with Session() as session:
        return [Target(each.name, each.tz) for each in await session.scalars(select(Customer))]


@app.schedule(
    "every day at 02:00",
    tz="target",
    scope="per_tenant",
    stagger="30m",
    on_misfire="run_all",
    retry=Retry(max_attempts=5),
    keep_result=True,
)
async def bill(fire: Fire) -> dict[str, str]:
    async with Session() as session:
        customer = await session.get_one(Customer, fire.target)
    if customer.on_trial:
        raise Skip("still on trial")

    # The provider is outside our transaction, so an attempt that is repeated needs the key.
    response = await fire.state["http"].post(
        "/charges", json={"card": customer.card}, headers={"Idempotency-Key": fire.id}
    )
    if response.status_code == 402:
        raise Fail("card declined")
    if response.status_code == 429:
        raise Snooze(int(response.headers["Retry-After"]), "the provider is busy")
    receipt = response.raise_for_status().json()["receipt"]

    async with Session.begin() as session:
        session.add(Invoice(customer=customer.name, day=fire.local.date(), receipt=receipt))
        await fire.aio.complete(session)
    return {"receipt": receipt}


@app.schedule(scope="per_recurrence", min_interval="1h", retry=Retry(max_attempts=5))
async def send_report(fire: Fire, name: str) -> None:
    async with Session.begin() as session:
        invoices = await session.scalar(select(func.count()).where(Invoice.customer == name))
        session.add(Report(customer=name, local_time=fire.local.isoformat(), invoices=invoices))
        await fire.aio.complete(session)


@app.use_case(retry=Retry(max_attempts=5))
async def end_trial(fire: Fire, name: str) -> None:
    async with Session.begin() as session:
        await session.execute(update(Customer).filter_by(name=name).values(on_trial=False))
        await fire.aio.complete(session)
