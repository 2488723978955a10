"""Python, the command line and the dashboard are each advised in their own terms."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import duetime
from duetime import AlreadyClaimed, App
from duetime.errors import Advice, DefinitionError, worded
from duetime.testing import Simulation

PACKAGE = Path(duetime.__file__).parent
COMMANDS = "run|check|report|simulate|web|firings|ledger|tenants|lua|convert|db|schedules"
OF_THE_COMMAND_LINE = re.compile(rf"(?<![\w-])--[a-z]|\bduetime ({COMMANDS})\b")
EXCUSED = {
    "django/management/commands/duetime.py": "it is a command",
    "django/celery_beat/__init__.py": "only `manage.py duetime convert` says it",
    "monitoring/alerts/wording.py": "an alert is read by a person, who has a shell",
    "monitoring/alerts/health_watch.py": "the same",
    "sources/lines.py": "only `tenants import` reads such a file",
    "web/access.py": "it cannot tell how the dashboard was started, and names both ways",
    "engine/planning/tenant_reader.py": "its words are stored, and are not raised",
}


def said_to_python(node):
    """The texts in the code, but for docstrings and the wordings meant for other surfaces."""
    match node:
        case ast.keyword(arg="cli" | "page") | ast.Expr(value=ast.Constant()):
            return
        case ast.Constant(value=str(text)):
            yield text
        case ast.Call(func=ast.Name(id="command")):
            yield "duetime schedules"
    for child in ast.iter_child_nodes(node):
        yield from said_to_python(child)


def test_python_is_never_told_of_a_flag_or_a_command():
    files = {file.relative_to(PACKAGE).as_posix(): file for file in PACKAGE.rglob("*.py")}
    assert [
        (name, text)
        for name, file in files.items()
        if not name.startswith("cli/") and name not in EXCUSED
        if OF_THE_COMMAND_LINE.search(source := file.read_text()) or "command(" in source
        for text in said_to_python(ast.parse(source))
        if OF_THE_COMMAND_LINE.search(text)
    ] == []


def test_no_page_is_written_with_a_flag():
    templates = PACKAGE.glob("web/templates/**/*.html")
    assert [file.name for file in templates if re.search(r"[ >]--[a-z]", file.read_text())] == []


def test_an_error_carries_every_wording():
    app = App()
    app.schedule("every day", name="tidy")(lambda: None)
    with Simulation(app), pytest.raises(AlreadyClaimed) as caught:
        app.fire("tidy")
        app.fire("tidy")
    error = pickle.loads(pickle.dumps(caught.value))
    texts = (str(error), worded(error, "cli"), worded(error, "page"))
    for text, advice in zip(texts, ("extra=True", "--extra", "choose one more"), strict=True):
        assert type(text) is str and "already claimed" in text
        assert [each for each in texts if advice in each] == [text]


def test_advice_survives_being_joined_and_being_a_problems_fix():
    error = DefinitionError("wrong", "Use " + Advice("this", cli="that") + Advice(".", page="!"))
    texts = [str(error), worded(error, "cli"), worded(error, "page")]
    assert texts == ["wrong\n  Use this.", "wrong\n  Use that.", "wrong\n  Use that!"]
