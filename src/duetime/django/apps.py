"""What Django loads for "duetime.django". It touches no database."""

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate
from django.utils.module_loading import autodiscover_modules


class DuetimeConfig(AppConfig):
    name = "duetime.django"
    label = "duetime"
    verbose_name = "duetime"

    def ready(self) -> None:
        from duetime.django import lending, system_checks, tables

        connection_created.connect(lending.note_connection)
        pre_migrate.connect(tables.before_migrate, sender=self)
        post_migrate.connect(tables.after_flush, sender=self)
        checks.register(system_checks.check, "duetime")
        if settings.is_overridden("TASKS"):
            from duetime.django.tasks.backend import declare_queues

            declare_queues()
        autodiscover_modules("schedules")
