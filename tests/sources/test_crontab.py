import json
import os
import pwd
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime.cadence import AtStart, parse_cron
from duetime.errors import DefinitionError
from duetime.model.registry import Registry
from duetime.sources.convert import convert_crontab
from duetime.sources.crontab.jobs import load_crontab, schedules_of
from duetime.sources.crontab.reader import read_crontab
from duetime.sources.sched import declare_sched
from duetime.sources.text import read_source
from tests.support.fires import FakeFire

CASES = Path(__file__).parents[3] / "shared/cases/crontabs"
EXPECTED = json.loads((CASES / "expected.json").read_text()) if CASES.exists() else {}
ME = pwd.getpwuid(os.geteuid()).pw_name

RECORDING_SHELL = f"""#!{sys.executable} -IS
import json, os, sys
seen = [sys.argv[1:], sys.stdin.read(), dict(os.environ), os.getcwd()]
with open(os.environ["RECORD"], "w") as record:
    json.dump(seen, record)
"""


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    monkeypatch.setenv("TZ", "Australia/Sydney")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def load(tmp_path):
    def load(text, system=False):
        (tmp_path / "jobs.crontab").write_bytes(text if isinstance(text, bytes) else text.encode())
        registry = Registry()
        load_crontab(registry, tmp_path / "jobs.crontab", system)
        return registry.build()

    return load


@pytest.fixture
def converted(tmp_path):
    """The model of the last loaded crontab, after a trip through `convert`."""

    def converted(system=False):
        registry = Registry()
        declare_sched(registry, convert_crontab(tmp_path / "jobs.crontab", system), Path("a.sched"))
        return registry.build()

    return converted


@pytest.mark.parametrize("file", EXPECTED)
def test_jobs_are_read_as_cron_reads_them(file):
    system, expected = EXPECTED[file]["system"], EXPECTED[file]["jobs"]
    jobs, problems = read_crontab(read_source(CASES / file), file, system=system)
    assert all(problem.warning for problem in problems)
    fields = ("cron", "tz", "user", "command", "stdin", "env")
    assert [
        {"line": job.position.line} | {field: getattr(job, field) for field in fields}
        for job in jobs
    ] == expected


@pytest.mark.parametrize("file", EXPECTED)
def test_the_shell_receives_each_job_before_and_after_conversion(
    file, load, converted, tmp_path, monkeypatch
):
    system, expected = EXPECTED[file]["system"], EXPECTED[file]["jobs"]
    shell, record = tmp_path / "shell", tmp_path / "record"
    shell.write_text(RECORDING_SHELL)
    shell.chmod(0o755)
    monkeypatch.setenv("RECORD", str(record))
    monkeypatch.setattr(pwd, "getpwnam", lambda _: pwd.getpwuid(os.geteuid()))
    text = (CASES / file).read_bytes().replace(b"SHELL=/bin/bash", b"")
    original = load(f"SHELL={shell}\n".encode() + text, system)
    twin = converted(system)

    for job, schedule in zip(expected, original.schedules.values(), strict=True):
        assert schedule.rule == parse_cron(job["cron"])
        assert schedule.tz == (job["tz"] or "Australia/Sydney")
        assert twin.schedules[schedule.name].definition() == schedule.definition()
        for model in (original, twin):
            model.works[schedule.work].run(FakeFire(), {})
            arguments, stdin, env, folder = json.loads(record.read_text())
            assert (arguments, stdin) == (["-c", job["command"]], job["stdin"] or "")
            assert env.items() >= (job["env"] | {"SHELL": str(shell)}).items()
            assert Path(folder).samefile(tmp_path)


def test_jobs_keep_crons_policies_and_store_no_secret(load):
    model = load("TOKEN=hunter22\n@reboot KEY='x sesame99' /bin/warm.sh --key open99\n")
    (schedule,) = model.schedules.values()
    assert schedule.rule == AtStart()
    assert (schedule.on_misfire, schedule.on_overlap) == ("skip", "allow")
    assert (schedule.on_crash, schedule.retry.on_failure) == ("discard", "discard")
    assert schedule.name.startswith("warm_")
    assert not any(secret in repr(schedule) for secret in ("hunter22", "sesame99", "open99"))


def test_the_runners_own_shell_is_not_used(load, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/false")
    (work,) = load(r"@daily printf '\%s \%s' $SHELL 'a\\b'").works.values()
    work.run(fire := FakeFire(), {})
    assert fire.output == r"/bin/sh a\b"


def test_names_survive_moving_lines_and_twins_both_run(load):
    lines = ["0 1 * * * cd /srv && ./digest", "0 2 * * * tidy", "0 3 * * * tidy", "0 3 * * * tidy"]
    first = load("\n".join(lines)).schedules
    second = load("\n".join(["A=1", "@daily new", *reversed(lines)])).schedules
    assert len(first) == 4
    assert all(second[name].rule == schedule.rule for name, schedule in first.items())
    assert next(iter(first)).startswith("digest_")


def test_a_comment_names_the_next_job_only(load, converted):
    text = "# Name: nightly café\n# Why.\n@daily a\n@daily b\n# name: off\n#0 1 * * * c\n@daily d"
    names = list(load(text).schedules)
    assert [name.partition("_")[0] for name in names] == ["nightly café", "b", "d"]
    assert list(converted().schedules) == names


def test_another_users_job_never_becomes_ours(load, converted):
    model = load(f"@daily {ME} mine\n@daily somebody-else theirs", system=True)
    mine, theirs = model.works.values()
    assert mine.refusal() is None
    assert "a job for the user somebody-else" in str(theirs.refusal())
    assert [s.enabled for s in converted(system=True).schedules.values()] == [True, False]


def test_an_empty_file_is_pointed_out(load):
    assert [warning.message for warning in load("").warnings] == ["the crontab has no jobs"]


def test_mailto_names_the_recipients(load):
    for value, wanted in {"ops": ("ops",), '""': (), "a@x, b@x": ("a@x", "b@x")}.items():
        assert [work.mail_to for work in load(f"MAILTO={value}\n@daily a").works.values()] == [
            wanted
        ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_like_a_clean_one(load, encoding):
    clean = load("WHO=Zoë\n0 1 * * * echo café\n")
    saved = load("WHO = Zoë \r\n\t\r\n0\t1\t*\t*\t*\techo café ".encode(encoding))
    assert saved.schedules.keys() == clean.schedules.keys()
    assert [work.env["WHO"] for work in saved.works.values()] == ["Zoë"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("61 * * * * a", "out of range"),
        ("* * * * a", "weekday field"),
        ("0 0 1 * * * a", "a time field too many"),
        ("0 0 8 * * MON-FRI a", "a time field too many"),
        ("0 30 8 * * sat /bin/a", "a time field too many"),
        ("0 0 8 ? * 6L a", "a time field too many"),
        ("0 0 8 * * Monday,Friday a", "a time field too many"),
        ("0 0 8 * * 1~5 a", "a time field too many"),
        ("25~5 6 * * * a", "runs backwards"),
        ("5~60 6 * * * a", "out of range"),
        ("~/10 6 * * * a", "a step after a ~"),
        ("0 6 * * ~/bin/a b", "weekday field"),
        ("@every 5m a", "does not take Go's @every"),
        ("CRON_TZ=UTC 5 6 * * * a", "only sets CRON_TZ"),
        ("0 1 * * *", "has no command"),
        ("@dayly a", "Did you mean @daily"),
        ("hello", "neither a job nor a variable"),
        ("export A=1", "has no export"),
        ("CRON_TZ=Berlin", "Did you mean Europe/Berlin"),
        ("@daily " + "x" * 10_000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_each_mistake_is_reported_at_its_line(load, converted, line, message):
    with pytest.raises(DefinitionError, match=message) as caught:
        load(f"@daily fine\n{line}\n{line}")
    assert [problem.position.line for problem in caught.value.problems] == [2, 3]
    with pytest.raises(DefinitionError, match=message):
        converted()


def test_a_program_or_a_user_may_be_named_like_a_weekday(load):
    assert len(load("0 8 * * * mon -d\n0 8 * * * sun\n0 8 * * * 7z a b").schedules) == 3
    assert len(load("0 8 * * * sun /bin/a", system=True).schedules) == 1


def test_a_job_on_a_line_that_sets_tz_is_warned_of(load):
    [warning] = load("TZ=UTC 5 6 * * * a\n@daily b").warnings
    assert "would never run" in warning.message


PIECES = [
    *"\n\r\t =%\\\"'#@*/-,{}",
    "0 1 * * * ",
    "@daily ",
    "\nA=",
    "CRON_TZ=",
    "# name:",
    "root ",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join), st.booleans())
def test_any_text_gives_jobs_or_placed_problems(text, system):
    jobs, problems = read_crontab(text, "any", system=system)
    assert len(schedules_of(jobs)) == len(jobs)
    assert all(problem.position.line and str(problem) for problem in problems)
