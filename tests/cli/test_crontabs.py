import getpass
from pathlib import Path


def test_a_job_is_fired_and_its_output_kept(duetime):
    duetime.write("table", "GREETING=hello\n# name: greet\n0 3 * * * echo $GREETING; exit 7\n")
    (firing,) = duetime.json("schedules fire greet --crontab table", status=1)["firings"]
    assert firing["status"] == "failed"
    assert duetime.json("firings show", firing["id"])["output"].strip() == "hello"
    assert "hello" in duetime("firings show", firing["id"]).stdout


def test_reboot_jobs_run_when_a_runner_starts(duetime, tmp_path):
    duetime.write("jobs.crontab", f"@reboot {getpass.getuser()} touch {tmp_path}/booted\n")
    duetime("run --once -s jobs.crontab --system")
    assert Path("booted").exists()


def test_another_users_job_is_listed_and_never_run(duetime, tmp_path):
    duetime.write("table", f"# name: theirs\n* * * * * someone-else touch {tmp_path}/ran\n")
    options = "--crontab table --system"
    assert "theirs" in duetime(f"schedules list {options}").stdout
    assert "someone-else" in duetime(f"check {options}").stderr
    for line in ("run --once", "schedules fire theirs"):
        assert "someone-else" in duetime(f"{line} {options}", status=2).stderr
    assert not Path("ran").exists()


def test_check_warns_that_no_mail_is_sent(duetime):
    duetime.write("jobs.crontab", "MAILTO=ops@example.com\n@daily true\n")
    assert "MAILTO" in duetime("check -s jobs.crontab").stderr


def test_a_converted_crontab_has_the_same_names_and_instants(duetime):
    duetime.write("jobs.crontab", "CRON_TZ=Europe/Berlin\n30 2 * * 0\techo hi\n")
    duetime.write("jobs.sched", duetime("convert jobs.crontab").stdout)
    line = "schedules next --after 2026-03-20T00:00:00Z -s"
    converted = duetime.json(line, "jobs.sched")
    assert converted == duetime.json(line, "jobs.crontab")
    assert "2026-03-29T01:00:00Z" in converted.popitem()[1]


def test_a_folder_runs_and_says_what_it_passed_over(duetime, tmp_path):
    Path("tables").mkdir()
    for name in ("boot", "boot.dpkg-old"):
        duetime.write(f"tables/{name}", f"@reboot {getpass.getuser()} touch {tmp_path}/{name}\n")
        Path("tables", name).chmod(0o644)
    assert "boot.dpkg-old" in duetime("run --once --crontab tables").stderr
    assert [path.name for path in tmp_path.glob("boot*")] == ["boot"]


def test_convert_warns_of_mailto_where_a_redirect_does_not_hide_it(duetime):
    duetime.write("jobs.crontab", "MAILTO=ops@example.com\n@daily true\n")
    assert "has no MAILTO" in duetime("convert jobs.crontab").stderr
