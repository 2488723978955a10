import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, RootModel, SecretStr, computed_field

from duetime import App, DefinitionError
from duetime.errors import UsageError
from duetime.operations.json_forms import jsonable
from duetime.testing import Simulation
from duetime.work.conversion import converter_for
from duetime.work.payloads import decode_payload, encode_payload


class Size(Enum):
    SMALL = 1


class Line(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    sku: UUID = Field(validation_alias="SKU", serialization_alias="article")
    price: Decimal
    box: tuple[Size, bytes]

    @computed_field
    def gross(self) -> Decimal:
        return self.price * 2


class Order(BaseModel):
    note: str = Field(alias="Note")
    at: datetime
    wall_time: datetime
    lines: list[Line]
    waits: dict[int, timedelta]
    tags: set[str]
    page: HttpUrl


class Login(BaseModel):
    user: str
    password: SecretStr


class Member(Login):
    rank: int


ORDER = Order(
    Note="it's fire.at",
    at=datetime(2026, 1, 1, tzinfo=UTC),
    wall_time="2026-01-01T09:00:00",
    lines=[Line(SKU=UUID(int=7), price=Decimal("1.10"), box=(Size.SMALL, b"ab"))],
    waits={1: timedelta(days=1, microseconds=1)},
    tags={"a", "b"},
    page="https://shop.example/7",
)
LOGIN = Login(user="ada", password="hunter22")
MEMBER = Member(user="ada", password="hunter22", rank=1)


@pytest.mark.parametrize("input", [{"order": ORDER}, ORDER], ids=["a value", "the whole input"])
def test_a_model_makes_the_round_trip_in_a_timer_and_in_a_schedule(input):
    app, seen = App(), []

    @app.schedule("every day", input=input)
    def ship(order: Order):
        seen.append(order)

    with Simulation(app) as sim:
        app.schedule_after(0, ship, input=input)
        sim.advance("1d")
    assert seen == [ORDER, ORDER]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (list[Order], [ORDER]),
        (dict[str, Order | None], {"a": ORDER, "b": None}),
        (Order | None, ORDER),
        (Order | timedelta, ORDER),
        (Login | Member, MEMBER),
        (list[Order | Login], [LOGIN, ORDER]),
        (RootModel[list[int]], RootModel[list[int]]([1])),
    ],
)
def test_models_are_found_inside_other_annotations(annotation, value):
    assert converter_for(annotation)(decode_payload(encode_payload(value, "input"))) == value


def test_a_secret_reaches_the_work_and_is_never_printed():
    app, seen = App(), []

    @app.use_case(keep_result=True)
    def sign_in(user: str, password: SecretStr):
        seen.append(password.get_secret_value())
        return LOGIN

    @app.use_case
    def promote(member: Member): ...

    with Simulation(app) as sim:
        timer = app.schedule_after(0, sign_in, input=LOGIN)
        sim.advance(0)
        firing = app.firing(timer.id)
        with pytest.raises(DefinitionError, match="rank: Field required") as misfit:
            app.schedule_after(0, promote, input={"member": LOGIN})
    assert seen == [firing.result["password"].get_secret_value()] == ["hunter22"]
    for input in (LOGIN, {"user": "'ada'", "password": LOGIN.password}):
        app.schedule("every day", use_case=sign_in, name=str(type(input)), input=input)
    problems = app.check()
    assert ["is a secret" in each.message for each in problems] == [True, True]
    printed = (firing.input, firing.result, json.dumps(firing, default=jsonable), misfit.value)
    assert "hunter22" not in repr((*printed, *problems))


def test_what_cannot_be_stored_is_refused_at_the_call():
    class Holder(BaseModel):
        thing: object

    with pytest.raises(UsageError, match=r"input\['a'\] is a Holder that pydantic cannot write"):
        App().schedule_after(0, "job", input={"a": Holder(thing=object())})
    with pytest.raises(UsageError, match="must map names to values"):
        App().schedule_after(0, "job", input=RootModel[list[int]]([1]))


class Job(BaseModel):
    model_config = ConfigDict(extra="allow")

    dry_run: bool = Field(False, exclude=True)
    logins: frozenset[tuple[str, SecretStr]] = frozenset()


def test_a_field_that_would_be_lost_is_refused():
    with pytest.raises(UsageError, match=r"would lose Job\.dry_run"):
        encode_payload({"jobs": [Job(dry_run=True)]}, "input")


def test_a_whole_model_reaches_an_optional_parameter_with_its_extras_and_secrets():
    app, seen, sent = App(), [], Job(logins={("ada", "hunter2")}, more=1)

    @app.use_case
    def work(job: Job | None = None):
        seen.append((job.more, job.logins))

    with Simulation(app) as sim:
        app.schedule_after(0, work, input=sent)
        sim.advance(0)
    assert seen == [(1, sent.logins)]
