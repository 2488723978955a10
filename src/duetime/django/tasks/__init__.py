"""A backend for Django's Tasks framework. Each task that is enqueued is a durable timer."""

from duetime.django.tasks.backend import Backend

__all__ = ["Backend"]
