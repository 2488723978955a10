"""Imported only where it is needed, since each runner that declares it starts a child."""

from duetime import Retry
from duetime.django import app
from shop.schedules import write


@app.use_case(isolation="process", retry=Retry(2))
def write_apart(fire, text: str):
    write(fire, text, fail=True)
