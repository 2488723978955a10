"""A model with no table, because Django's permissions must belong to one."""

from typing import Any

from django.db import models

MAY_VIEW = "duetime.view_dashboard"
MAY_ACT = "duetime.change_dashboard"


class _NoRows(models.Manager["Dashboard"]):
    def get_queryset(self) -> Any:
        return super().get_queryset().none()  # `dumpdata` reads even unmanaged models.


class Dashboard(models.Model):
    id = models.IntegerField(primary_key=True)
    objects = _NoRows()

    class Meta:
        managed = False
        default_permissions = ("view", "change")
        verbose_name_plural = "dashboard"  # The link on the admin's index.
        base_manager_name = "objects"
