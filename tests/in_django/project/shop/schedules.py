import os
import signal

from django.db import transaction

from duetime import Retry
from duetime.django import app
from shop.models import Note


@app.use_case(retry=Retry(2))
def write(fire, text: str, fail: bool = False):
    with fire.transaction():
        Note.objects.create(text=text)
        transaction.on_commit(lambda: Note.objects.create(text=f"after {text}"))
        if fail and fire.attempt == 1:
            raise RuntimeError


@app.use_case(retry=Retry(2))
async def write_async(fire, text: str):
    async with fire.transaction():
        await Note.objects.acreate(text=text)
        await app.aio.schedule_after("1d", write, input={"text": "next"})
        if fire.attempt == 1:
            raise RuntimeError


@app.schedule("every day at 03:00", tz="UTC", keep_result=True)
def count():
    return Note.objects.count()


@app.schedule("@yearly", tz="UTC", scope="per_tenant", stagger=0)
def bill(fire):
    """KILL names a tenant, and the side of its commit on which the runner dies."""

    def die_if(side):
        if os.environ.get("KILL") == f"{fire.target} {side}":
            os.kill(os.getpid(), signal.SIGKILL)

    with fire.transaction():
        Note.objects.create(text=fire.target)
        transaction.on_commit(lambda: die_if("after"))
        die_if("before")
