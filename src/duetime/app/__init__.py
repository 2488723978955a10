"""Internal: the facade. Import `App` from `duetime`."""

from duetime.app.facade import App

__all__ = ["App"]
