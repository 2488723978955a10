"""Bugs to plant in how a cadence takes over from one with other holidays."""

from unittest.mock import patch

from duetime.cadence.business import succession
from duetime.cadence.business.rule import BusinessRule


def holiday_fires_twice():
    """An occurrence that has fired is not carried over, so it fires on its new date too."""
    return _keeping_only(lambda wall, edge: wall > edge)


def holiday_never_fires():
    """An occurrence whose new date has passed is not carried over, so it has no date left."""
    return _keeping_only(lambda wall, edge: wall <= edge)


def holiday_unrecorded():
    """The ledger does not name the days that changed."""
    return patch.object(BusinessRule, "changed_dates", lambda *_: "")


def _keeping_only(is_kept):
    kept_at = succession._kept_at

    def some_kept_at(edge, *rest):
        return {id: wall for id, wall in kept_at(edge, *rest).items() if is_kept(wall, edge)}

    return patch.object(succession, "_kept_at", some_kept_at)
