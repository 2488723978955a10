"""duetime in a Django project. Add "duetime.django" to INSTALLED_APPS, and import `app` from here.

Only `app`, `urls` and `tasks.Backend` are public.
"""

from typing import TYPE_CHECKING, Any

__all__ = ["app"]

if TYPE_CHECKING:
    from duetime.django.project import app
else:

    def __getattr__(name: str) -> Any:
        # Connections are cared for in projects that have not installed this, and need no app.
        if name != "app":
            raise AttributeError(f"module 'duetime.django' has no attribute {name!r}")
        from duetime.django.project import app

        return app
