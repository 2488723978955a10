"""A model with no table, because Django's permissions must belong to one."""

from typing import Any

from django.db import models


class _NoRows(models.Manager["Dashboard"]):
    def get_queryset(self) -> Any:
        return super().get_queryset().none()  # `dumpdata` reads even unmanaged models.


class Dashboard(models.Model):
    id = models.IntegerField(primary_key=True)
    objects = _NoRows()

    class Meta:
        managed = False
        default_permissions = ("view", "change")
        base_manager_name = "objects"
