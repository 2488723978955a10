"""Internal: recurrence rules, as RFC 5545 defines them.

`lines` and `parts` read the text. `days` and `times` work out what a rule selects, `expansion`
joins them into wall times, and `instants` turns those into instants.
"""

from duetime.cadence.rrule.rule import RRule, parse_rrule

__all__ = ["RRule", "parse_rrule"]
