"""The public facade."""

from duetime.app.facade import App

__all__ = ["App"]
