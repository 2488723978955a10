"""What servers' crontabs hold: cronie's additions, usual mistakes, and folders."""

import os
import pwd
from pathlib import Path

import pytest

from duetime import App
from duetime.errors import DefinitionError
from duetime.model.registry import Registry
from duetime.sources.convert import convert_crontab
from duetime.sources.crontab.jobs import load_crontab, schedules_of
from duetime.sources.crontab.reader import read_crontab
from duetime.sources.sched import declare_sched
from tests.support.fires import FakeFire

ACCOUNT = pwd.getpwuid(os.geteuid())
ME = ACCOUNT.pw_name


def write(path, text, mode=0o644):
    path.write_text(text)
    path.chmod(mode)
    return path


def load(path, system=False):
    registry = Registry()
    load_crontab(registry, path, system)
    return registry.build()


def read(text, system=False):
    return read_crontab(text, "table", system=system)


def warnings_of(text):
    problems = read(text).problems
    assert all(problem.warning for problem in problems)
    return problems


def output_of(tmp_path, text):
    (work,) = load(write(tmp_path / "table", text)).works.values()
    work.run(fire := FakeFire(), {})
    return fire.output.split()


@pytest.mark.parametrize(
    "command",
    [
        "root a",
        "www-data php artisan",
        "www-data:adm -n /bin/true",
        "daemon tidy-up",
        "app-owner /srv/app/run",
        "app-owner cd /srv && make",
        "app-owner KEY=hunter22 run",
    ],
)
def test_a_user_column_is_noticed_whoever_the_user_is(command, tmp_path):
    [warning] = warnings_of(f"PATH={tmp_path}\n@daily {command}")
    assert command.split()[0].partition(":")[0] in warning.message
    assert "user column" in warning.fix
    assert warning.position.line == 2
    assert "hunter22" not in str(warning)


@pytest.mark.parametrize(
    "command", ["sh /srv/run", "cd /srv && make", "nice sh a", "daemon --once", "tidy-up all-files"]
)
def test_a_program_is_not_taken_for_a_user(command):
    assert warnings_of(f"@daily {command}") == []


def test_a_name_that_is_both_is_a_user_only_before_a_command(tmp_path):
    for program in ("nobody", "mon"):
        write(tmp_path / program, "", 0o755)
    text = f"PATH={tmp_path}\n@daily nobody gc\n@daily nobody /bin/sh a\n0 8 * * * mon status"
    assert [warning.position.line for warning in warnings_of(text)] == [3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0 8 * * fri www-data /bin/a", "a time field too many"),
        ("0 8 * * * /bin/a b", "no user"),
        ("0 8 * * * KEY=hunter22 b", "no user"),
    ],
)
def test_a_system_table_with_something_else_for_a_user_is_refused(line, message):
    [problem] = read(line, system=True).problems
    assert message in problem.message
    assert not problem.warning
    assert "hunter22" not in str(problem)


def test_no_number_of_warnings_stops_a_file_from_loading():
    assert len(warnings_of("@daily www-data a\n" * 60)) == 60


def test_a_job_gets_crons_variables_from_a_runner_with_none(tmp_path, monkeypatch):
    for name in ("HOME", "LOGNAME", "USER", "PATH"):
        monkeypatch.delenv(name, raising=False)
    *login, path = output_of(tmp_path, "@daily printenv HOME LOGNAME USER PATH")
    assert login == [ACCOUNT.pw_dir, ME, ME]
    assert "/usr/bin" in path.split(":")


def test_the_files_home_beats_the_runners_and_logname_is_the_accounts(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOGNAME", "before-su")
    assert output_of(tmp_path, "@daily echo $HOME $LOGNAME") == [str(tmp_path), ME]
    assert output_of(tmp_path, "HOME=/\n@daily echo $HOME") == ["/"]


def test_a_runner_with_no_account_still_gives_them(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 987_654)
    for name in ("HOME", "LOGNAME"):
        monkeypatch.delenv(name, raising=False)
    assert output_of(tmp_path, "@daily echo $HOME $LOGNAME") == ["/", "987654"]


def test_a_leading_dash_changes_nothing():
    def names(text):
        return [schedule.name for schedule in schedules_of(read(text).jobs)]

    assert names("-*/5 * * * * a\n-@daily b") == names("*/5 * * * * a\n@daily b") != []


def test_dash_n_mails_only_failures_and_keeps_the_jobs_name(tmp_path):
    text = f"MAILTO=ops\n@daily {ME} -n echo a\n@daily {ME} echo -n b"
    works = load(write(tmp_path / "table", text), system=True).works.values()
    assert [(work.argv[-1], work.mail_to, work.mails_output) for work in works] == [
        ("echo a", ("ops",), False),
        ("echo -n b", ("ops",), True),
    ]
    # As the first release named it.
    assert schedules_of(read("@daily -n  echo a").jobs)[0].name == "n_49667b3e"


def test_a_range_gives_each_line_a_value_of_its_own_for_good():
    lines = [f"10~12 ~ ~ * Mon~fri job{number}" for number in range(200)]
    crons = [job.cron for job in read("\n".join(lines)).jobs]
    assert crons[0] == "11 6 7 * 4"
    assert [job.cron for job in read("\n".join(lines[::-1])).jobs] == crons[::-1]
    minutes, hours, days, _, weekdays = map(set, zip(*map(str.split, crons), strict=True))
    assert minutes == {"10", "11", "12"}
    assert weekdays == set("12345")
    assert (len(hours), max(map(int, days))) == (24, 28)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("RANDOM_DELAY=30", "RANDOM_DELAY"),
        ("MAILFROM=cron@example.com", "MAILFROM"),
        ("CONTENT_TYPE=text/html", "CONTENT_TYPE"),
        ("MAILTO=$USER@example.com", "not expanded"),
        ("LOGNAME=other", "LOGNAME"),
        ("@daily -q a", "an option"),
    ],
)
def test_what_is_not_honoured_is_named(line, named):
    [warning] = warnings_of(f"@daily a\n{line}")
    assert named in warning.message
    assert warning.position.line == 2


@pytest.mark.parametrize(
    ("command", "inside"),
    [
        ("curl -u 'me:hunter22%x'", "quotes"),
        ('echo "it\'s \\" 50%"', "quotes"),
        ("echo hunter22 `date +%F`", "backticks"),
        ('echo "$(date +%F)"', "$(...)"),
        ("echo ${A%.gz}", "${...}"),
        ("date -u +%F", "the format of date"),
        ("echo '%", "quotes"),
    ],
)
def test_a_percent_that_cuts_a_command_is_pointed_at(command, inside):
    line = f"  @daily {command}"
    [warning] = warnings_of(line)
    assert warning.message.endswith(f"inside {inside}")
    assert warning.position.column == line.index("%") + 1
    assert "hunter22" not in str(warning)


@pytest.mark.parametrize(
    "command",
    [
        r'echo "$(date +\%F)"',
        "cat - \"it's (so\"%it's input",
        r"cat \' '\' $(echo ')')%input",
        "true # it's 50% done",
    ],
)
def test_a_percent_that_is_meant_is_left_alone(command):
    assert warnings_of(f"@daily {command}") == []


def test_a_folder_is_read_by_crons_rules(tmp_path):
    for name in ("0hourly", "a_b-C", ".hidden", "old~", "x.dpkg-old", "x.rpmnew", "x.cron", "open"):
        text = f"# name: job {name}\n@daily {ME} true"
        write(tmp_path / name, text, 0o664 if name == "open" else 0o644)
    (tmp_path / "inner").mkdir()
    (tmp_path / "linked").symlink_to(write(tmp_path / "inner/t", f"# name: far\n@daily {ME} a"))
    (tmp_path / "dangling").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    model = load(tmp_path)
    assert list(model.schedules) == ["job 0hourly", "job a_b-C", "far"]
    reasons = {Path(each.position.file).name: each.message for each in model.warnings}
    expected = {
        **dict.fromkeys((".hidden", "old~", "x.dpkg-old", "x.rpmnew"), "hidden, or a backup"),
        **dict.fromkeys(("inner", "pipe"), "not a regular file"),
        "x.cron": "its name",
        "open": "may write",
        "dangling": "cannot be opened",
    }
    assert reasons.keys() == expected.keys()
    assert all(reason in reasons[name] for name, reason in expected.items())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_that_another_user_owns_is_passed_over(tmp_path):
    os.chown(write(tmp_path / "theirs", "@daily root true"), 12_345, -1)
    model = load(tmp_path)
    assert not model.schedules
    assert "belongs to neither" in model.warnings[-1].message


def test_identical_lines_in_two_files_both_run_each_with_its_own_variables(tmp_path):
    [alone] = load(write(tmp_path / "a", f"SITE=a\n@daily {ME} tidy"), system=True).schedules
    write(tmp_path / "b", f"@daily {ME} tidy")
    works = load(tmp_path).works.values()
    assert {work.name.name: work.env.get("SITE") for work in works} == {
        alone: "a",
        f"{alone}_b": None,
    }


def test_a_folders_jobs_for_other_users_are_left_to_their_runners(tmp_path):
    write(tmp_path / "mixed", f"@daily {ME} mine\n@daily somebody-else theirs hunter22")
    app = App()
    app.load_crontab(tmp_path)
    [warning] = app.check()
    assert (warning.warning, warning.position.line) == (True, 2)
    assert "somebody-else" in warning.message
    assert "hunter22" not in str(warning)
    assert [name[:4] for name in load(tmp_path).schedules] == ["mine"]


def test_the_mistakes_of_every_file_in_a_folder_are_reported(tmp_path):
    write(tmp_path / "a", "\0")
    write(tmp_path / "b", f"61 * * * * {ME} a")
    with pytest.raises(DefinitionError) as caught:
        load(tmp_path)
    assert [Path(each.position.file).name for each in caught.value.problems] == ["a", "b"]


def test_converting_keeps_the_jobs_and_says_what_it_cannot_keep(tmp_path, monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    write(tmp_path / "a", f"MAILTO=ops\n~ 3 * * * {ME} -n a\n@daily {ME} b")
    write(tmp_path / "b", f'MAILTO=""\n@daily {ME} b')
    warnings = []
    text = convert_crontab(tmp_path, warn=warnings.append)
    declare_sched(registry := Registry(), text, Path("a.sched"))
    twin = registry.build()
    assert {name: each.definition() for name, each in twin.schedules.items()} == {
        name: each.definition() for name, each in load(tmp_path).schedules.items()
    }
    assert [work.argv[-1] for work in twin.works.values()] == ["a", "b", "b"]
    assert all(work.env.keys() == {"MAILTO", "SHELL"} for work in twin.works.values())
    assert "cannot look up HOME" in text
    assert str(tmp_path) not in text
    assert len(warnings) == 2
    assert "// a:2: a schedule file has no MAILTO, so failures go" in text
    assert "// b:2: a schedule file has no MAILTO, so the jobs that an empty one silenced" in text
