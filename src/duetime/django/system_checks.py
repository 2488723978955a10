"""What `manage.py check` says of duetime. It touches no database."""

from importlib.util import find_spec

from django.core import checks

from duetime.django.project import app
from duetime.django.settings import Database
from duetime.errors import DefinitionError, DuetimeError, Problem


def check(**_: object) -> list[checks.CheckMessage]:
    return [*_of_the_settings(), *map(_message, _of_the_declarations())]


def _of_the_settings() -> list[checks.CheckMessage]:
    try:
        _ = app._context.settings
        is_postgres = Database.configured().location.is_postgres
    except DuetimeError as error:
        return [checks.Error(str(error), id="duetime.E001")]
    if is_postgres and not (find_spec("psycopg") and find_spec("psycopg_pool")):
        hint = 'pip install "duetime[postgres]"'
        return [checks.Error("duetime's own connections need psycopg 3.", hint, id="duetime.E001")]
    return []


def _of_the_declarations() -> list[Problem]:
    try:
        return list(app._context.model.warnings)
    except DefinitionError as error:
        return list(error.problems)


def _message(problem: Problem) -> checks.CheckMessage:
    kind, id = (checks.Warning, "W002") if problem.warning else (checks.Error, "E002")
    place = str(problem.position) if problem.position else None
    return kind(problem.message, problem.fix or None, place, f"duetime.{id}")
