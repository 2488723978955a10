"""A Django project with two models. A process can have only one."""

import os
from typing import Any

import django
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict

from benchmarks.work.invoices import Invoices


def open_shop(db: str, tenants: int, max_age: int) -> tuple[Invoices, Any, Any]:
    """Returns a probe, and the managers of invoices and of accounts."""
    invoices = Invoices(db)
    invoices.run("CREATE TABLE accounts (id INTEGER PRIMARY KEY, billed INTEGER)")
    if invoices.is_postgres:
        options = conninfo_to_dict(db)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
    else:
        options = {"init_command": "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"}
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": os.fspath(db)}
    database |= {"OPTIONS": options, "CONN_MAX_AGE": max_age}
    settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["duetime.django"])
    django.setup()
    from django.db import models

    class Invoice(models.Model):
        tenant, cents = models.IntegerField(primary_key=True), models.IntegerField()

        class Meta:
            app_label, db_table = "shop", "invoices"

    class Account(models.Model):
        id, billed = models.IntegerField(primary_key=True), models.IntegerField()

        class Meta:
            app_label, db_table = "shop", "accounts"

    Account.objects.bulk_create(Account(id=number, billed=0) for number in range(tenants))
    return invoices, Invoice.objects, Account.objects
