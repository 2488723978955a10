import runpy
import sys

import pytest

from duetime import App

SCRIPT = """
from duetime import App

app = App("duetime.db")
{own}
if __name__ == "__main__":
    import {imported}

    app.run(once=True)
"""
CHORES = 'from service import app\napp.schedule("every day", name="archive")(lambda: None)'
OWN = 'app.schedule("every day", name="own")(lambda: None)'


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


def test_a_runner_with_nothing_declared_warns(sqlite_url, caplog):
    app = App(sqlite_url)
    app.run(once=True)
    app.use_case(lambda: None, name="job")
    app.run(once=True)
    [warning] = warnings(caplog)
    assert "nothing declared" in warning and "another App" in warning


@pytest.mark.parametrize(
    ("own", "imported", "lack"),
    [("", "chores", "nothing declared"), (OWN, "chores", "lacks some"), (OWN, "service", None)],
)
def test_a_script_that_is_imported_again_is_named_if_that_loses_work(
    own, imported, lack, tmp_path, monkeypatch, caplog
):
    (tmp_path / "service.py").write_text(SCRIPT.format(own=own, imported=imported))
    (tmp_path / "chores.py").write_text(CHORES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        runpy.run_path("service.py", run_name="__main__")
    finally:
        for name in ("service", "chores"):
            sys.modules.pop(name, None)
    if lack is None:
        assert warnings(caplog) == []
    else:
        [warning] = warnings(caplog)
        assert lack in warning
        assert "imported again as service" in warning and "has archive" in warning
