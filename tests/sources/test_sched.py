import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duetime.errors import DefinitionError
from duetime.model.policies import Retry
from duetime.model.secrets import Env
from duetime.sources.sched_parser import parse_sched
from duetime.sources.sched_reader import MOST_PROBLEMS
from duetime.sources.text import LARGEST_SOURCE, read_source
from tests.support.declarations import Declared

SPEC = Path(__file__).parents[3] / "shared/spec/declared-schedules.txt"
TIDY = """\
schedule Digest {
  every 2 weeks
  day_of_week mon, thu
  at 03:20, 15:20
  starting "2026-01-05"
  tz "Europe/Berlin"
  grace 2 hours
  use_case Job
  systems [Mail, Billing]
  doc "Café // \\"€\\""
  retry { max_attempts 3  delay 1m }
}
"""


def declared(text):
    app = Declared()
    app.use_case(name="Job")(lambda **inputs: None)
    return app.read(text)


def definition(text):
    return declared(text).build().schedules["Digest"].definition()


@pytest.mark.skipif(not SPEC.exists(), reason="the specification is not beside the checkout")
def test_the_specification_example_loads_unchanged():
    app = Declared().read(re.search(r"(?ms)^schedule .*?^}", SPEC.read_text())[0])
    app.use_case(name="PurgeExpiredSessions", run_as_sudo=True)(lambda **inputs: None)
    sweep = app.build().schedules["SessionSweep"]
    assert sweep.rule.text == "every day at 03:20"
    assert dict(sweep.inputs)["retain_for"] == "'720h'"
    assert (sweep.run_as_sudo, sweep.retry) == (True, Retry(3))


def test_the_examples_in_the_reference_parse():
    page = (Path(__file__).parents[2] / "docs/schedule-files.md").read_text()
    blocks, problems = parse_sched("".join(re.findall(r"(?s)```sched(.*?)```", page)), "docs")
    assert problems == []
    assert {block.kind for block in blocks} == {"schedule", "command", "gateway"}


def test_values_are_read():
    digest = declared(TIDY).build().schedules["Digest"]
    assert (digest.doc, digest.systems) == ('Café // "€"', ("Mail", "Billing"))
    assert digest.retry == Retry(3, delay="1m")


@pytest.mark.parametrize(
    "text",
    [
        TIDY.replace("\n", " "),
        TIDY.replace("\n", ", // note\n"),
        TIDY.replace("  ", "\t").replace('"Europe/Berlin"', "Europe/Berlin"),
        TIDY.replace("every 2 weeks", "EVERY\n2\nWeeks").replace("schedule", "Schedule"),
        TIDY.replace("mon, thu", "[mon thu]").replace("[Mail, Billing]", "Mail, Billing"),
        TIDY.replace("mon, thu", "mon,\nthu").replace("max_attempts 3", "max_attempts:3,"),
        TIDY.replace("2 weeks", "2 calendar_unit week"),
    ],
)
def test_layout_does_not_matter(text):
    assert definition(text) == definition(TIDY)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_breaks_do_not_matter(tmp_path, encoding):
    (tmp_path / "a.sched").write_bytes(TIDY.replace("\n", "\r\n").encode(encoding))
    assert read_source(tmp_path / "a.sched") == TIDY


@pytest.mark.parametrize("word", ["Città", "à la", "Núñez", "Œuvre", "Þór", "\x1b[1m"])
def test_a_lone_accent_or_control_code_is_not_misread(tmp_path, word):
    text = f"30 2 * * * echo {word}\n"
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_source(tmp_path / "a") == text


def test_files_that_cannot_be_read_say_why(tmp_path):
    (tmp_path / "large.sched").write_bytes(b" " * (LARGEST_SOURCE + 1))
    (tmp_path / "binary").write_bytes(b"ELF\0\0")
    causes = {"large.sched": "8 MiB", "binary": "not text", "lage.sched": "large", ".": "folder"}
    for name, cause in causes.items():
        with pytest.raises(DefinitionError, match=cause):
            read_source(tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ("every", "evry", 2, "Did you mean every?"),
        ("use_case", "usecase", 8, "Did you mean use_case?"),
        ("tz", "timezone", 6, "Did you mean tz?"),
        ("15:20", '15:20 tzz "UTC"', 4, "Did you mean tz?"),
        ("max_attempts", "max_atempts", 11, "Did you mean max_attempts?"),
        ("grace 2 hours", "max_attempts 2", 7, "inside retry"),
        ("thu", "thrusday", 3, "Did you mean thursday?"),
        ("grace 2 hours", "grace", 7, "grace has no value"),
        ("grace 2 hours", 'tz "UTC"', 7, "tz is given twice; the first is on line 6"),
        ("grace 2 hours", "# later", 7, "Start comments with //"),
        ("grace 2 hours", "input { a: fire.at }", 7, "double quotes"),
        ("grace 2 hours", 'input { a: "1", a: "2" }', 7, "a is given twice"),
        ("grace 2 hours", 'input { a: "1"', 7, "never closed"),
        ("grace 2 hours", 'input {\n a: "fire.att" }', 8, "Did you mean fire.at?"),
        ('Berlin"', "Berlin", 6, "never closed"),
        ('"Europe/Berlin"', "\u201cUTC\u201d", 6, "typographic"),
        ("grace 2 hours", "grace " + "1 " * 4000, 7, "more than 3,000 words"),
        ("1m }\n}", "1m }", 1, "never closed"),
        ("schedule", "shedule", 1, "Did you mean schedule?"),
    ],
)
def test_one_mistake_is_one_problem(old, new, line, expected):
    problem = declared(TIDY.replace(old, new, 1)).problem()
    assert expected in str(problem)
    assert problem.position.line == line


def test_every_problem_is_reported_in_order():
    problems = declared("""\
schedule A { cron "0 0 30 2 *" use_case Jbo
schedule B { every day on_missfire skip tz "Mars" use_case Job }
""").problems()
    places = [problem.position[1:3] for problem in problems]
    assert places == [(1, 12), (1, 14), (1, 32), (2, 24), (2, 41)]
    assert str(problems[3]).splitlines()[2] == "      | " + " " * 23 + "^" * len("on_missfire")


def test_commands_and_gateways_are_parsed():
    (command, gateway), problems = parse_sched(
        """command Dump { argv ["a", "b c"] env { TZ: "UTC" } stdin "x\\n" timeout 5 m run_as_sudo }
        gateway Billing.Charge { post env "URL" header "A" "1" header "B" env "KEY" }""",
        "jobs.sched",
    )
    assert problems == []
    assert command.values == {
        "argv": ["a", "b c"],
        "env": {"TZ": "UTC"},
        "stdin": "x\n",
        "timeout": "5 m",
        "run_as_sudo": True,
    }
    assert gateway.name == "Billing.Charge"
    assert gateway.values == {"post": Env("URL"), "header": {"A": "1", "B": Env("KEY")}}


def test_a_broken_gateway_blames_no_schedule_and_shows_no_secret():
    problem = declared("""gateway G { pots "https://me:hunter2@x" header "A" "hunter2" }
        schedule S { every day gateway G }""").problem()
    assert "Did you mean post?" in str(problem)
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize(
    "block",
    ['gateway G { get "https://x/?a=1&key=hunter2"', 'command G { shell "a" env { K: "hunter2" }'],
)
def test_a_syntax_error_masks_the_secrets_on_its_line(block):
    (problem,) = parse_sched(block + " timout 1s }", "jobs.sched")[1]
    assert "timout 1s" in problem.position.text
    assert "hunter2" not in problem.position.text


def test_reading_stops_after_many_problems():
    _, problems = parse_sched("schedule A {" + "\nnonsense" * 10_000, "jobs.sched")
    assert len(problems) == MOST_PROBLEMS + 1


PIECES = [*TIDY.split(), *"{}[],:\"'\n#", "input", "command C {", "gateway G {", "header", "env"]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    st.integers(0, len(TIDY)),
    st.integers(0, 30),
    st.lists(st.sampled_from(PIECES)).map(" ".join) | st.text(),
)
def test_any_text_builds_or_has_placed_problems(start, length, insertion):
    try:
        declared(TIDY[:start] + insertion + TIDY[start + length :]).build()
    except DefinitionError as error:
        assert all(problem.position.line for problem in error.problems)
