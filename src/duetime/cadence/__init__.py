"""Internal: rules that yield instants, and their zones. Import `Cadence` from `duetime`."""

from duetime.cadence.builder import CADENCE_KEYS, build_rule
from duetime.cadence.cron.rule import parse_cron
from duetime.cadence.public import Cadence
from duetime.cadence.rule import AtStart, CadenceWarning, PerRecurrence, Rule
from duetime.cadence.stored import rule_from_data
from duetime.cadence.text import split_cadence_text, split_zone
from duetime.cadence.zones import UTC_ZONE, ClockChange, Zone, load_zone, zone_data_version

__all__ = [
    "CADENCE_KEYS",
    "UTC_ZONE",
    "AtStart",
    "Cadence",
    "CadenceWarning",
    "ClockChange",
    "PerRecurrence",
    "Rule",
    "Zone",
    "build_rule",
    "load_zone",
    "parse_cron",
    "rule_from_data",
    "split_cadence_text",
    "split_zone",
    "zone_data_version",
]
