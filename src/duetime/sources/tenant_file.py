"""Tenants from CSV or JSON Lines."""

from typing import Any

from duetime.cadence import load_zone
from duetime.model.target import Target
from duetime.sources.record_file import Layout, RecordFile
from duetime.times import parse_time, to_datetime
from duetime.work.payloads import encode_payload


class TenantFile(RecordFile[Target]):
    layout = Layout(
        spellings={
            "id": ("id", "tenantid", "tenant"),
            "tz": ("tz", "timezone", "zone"),
            "since": ("since",),
        },
        required=("id",),
        header="an id column",
        naming="Name the id column id, tenant id or tenant,"
        " and the zone column tz, time zone or zone.",
        example={"id": "acme", "tz": "UTC"},
    )

    def _record(self, id: str, fields: dict[str, Any], data: Any) -> Target:
        tz, since = fields.get("tz"), fields.get("since")
        self.without_zone += tz is None
        if data is not None:
            encode_payload(data, "the data")
        start = None if since is None else to_datetime(parse_time(since))
        return Target(id, load_zone("UTC" if tz is None else tz).name, start, data)

    def _data_of_object(self, others: dict[str, Any]) -> Any:
        if isinstance(others.get("data"), dict):
            return others.pop("data") | others or None
        return others["data"] if list(others) == ["data"] else others or None
