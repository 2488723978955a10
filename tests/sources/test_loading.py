import sys
from pathlib import Path

import pytest

from duetime.errors import DefinitionError
from duetime.sources.loading import load_sources
from tests.support.declarations import Declared

APP = "from tests.support.declarations import Declared\napp = Declared()\n"
JOB = "@app.use_case\ndef job(): ...\n"
NIGHTLY = "schedule Nightly { every day use_case job }"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__")):
            del sys.modules[name]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_a_folder_gives_its_own_sources_and_nothing_is_written():
    write(
        {
            "jobs/a_jobs.py": "from main_app import app\n" + JOB,
            "jobs/main_app.py": APP,
            "jobs/nightly.sched": NIGHTLY,
            "jobs/global_logic/a.lua": "",
        }
        | dict.fromkeys(["jobs/test_a.py", "jobs/conftest.py", "jobs/.a.py", "jobs/b/c.py"], "1/0")
    )
    before = set(Path().rglob("*"))
    app = load_sources(["jobs"], Declared)
    assert app is sys.modules["main_app"].app
    assert list(app.build().schedules) == ["Nightly"]
    assert app.lua_folders == [Path("jobs")]
    assert set(Path().rglob("*")) == before


def test_loading_twice_is_harmless_even_through_two_apps():
    load = "app.load('nightly.sched')\n"
    write({"jobs/one.py": APP + JOB + load + "app.load('jobs')", "jobs/two.py": APP + load})
    write({"jobs/nightly.sched": NIGHTLY})
    app = load_sources(["jobs/one.py", "jobs", "jobs/../jobs/nightly.sched"], Declared)
    assert list(app.build().schedules) == ["Nightly"]


def test_a_bespoke_is_found_beside_its_file_even_in_the_module_that_loads_it():
    write(
        {
            "jobs/host.py": APP + "app.load('b.sched')\ndef later(): return 7",
            "jobs/b.sched": 'schedule B { every day bespoke "host:later" }',
        }
    )
    [work] = load_sources(["jobs/host.py"], Declared).build().works.values()
    assert work.run(None, {}) == 7


@pytest.mark.parametrize("source", ["shop.jobs:app", "shop/jobs.py", "shop/jobs.py:app", "shop"])
def test_a_module_in_a_package_keeps_its_relative_imports(source):
    write({"shop/__init__.py": APP, "shop/jobs.py": "from . import app\n" + JOB})
    assert list(load_sources([source], Declared).build().works) == [("use_case", "job")]


def test_files_may_share_a_name_with_each_other_or_the_standard_library():
    write({"a/jobs.py": APP + JOB, "b/jobs.py": APP + JOB.replace("job", "other")})
    write({"a/wave.py": APP + JOB.replace("job", "third")})
    assert len(load_sources(["a", "b"], Declared).build().works) == 3
    import wave

    assert not hasattr(wave, "app")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def broken(:", "SyntaxError"),
        ("import json; json.loads('')", "JSONDecodeError"),
        ("raise SystemExit(3)", "__main__"),
        ("import not_installed", "not_installed"),
    ],
)
def test_a_failed_import_is_a_problem_at_its_line(code, expected):
    write({"bad.py": f"\n{code}\n"})
    problem = load_sources(["bad.py"], Declared).problem()
    assert problem.position[:2] == ("bad.py", 2)
    assert expected in str(problem)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("nightly.shed", "Did you mean nightly.sched?"),
        ("notes.txt", "not a .py, .sched or .crontab file"),
        ("host:ap", "Did you mean app?"),
        ("host:job", "not a duetime App"),
        ("nowhere:app", "No module named 'nowhere'"),
        ("nightly.sched", "Did you mean job?"),
    ],
)
def test_wrong_sources_say_what_to_do(source, expected):
    bespoke = 'schedule B { every day bespoke "host:jobb" }'
    write({"nightly.sched": bespoke, "notes.txt": "", "host.py": APP + JOB})
    assert expected in str(load_sources([source], Declared).problem())


def test_load_refuses_a_missing_path_at_once():
    with pytest.raises(DefinitionError, match="no such file"):
        Declared().load("missing.sched")
