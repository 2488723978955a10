"""`duetime lua`."""

import click

from duetime.app import App
from duetime.cli.options import json_option, with_app, with_database
from duetime.cli.output import print_json, say
from duetime.lua import commands
from duetime.lua.host import LuaHost
from duetime.lua.runtime.world import object_number
from duetime.operations.json_forms import problem_json


@click.group()
def lua() -> None:
    """Check, inspect, attach and reload Lua modules."""


@lua.command()
@json_option
@with_app
def check(app: App, as_json: bool) -> None:
    """Report every problem in the Lua modules. Changes nothing."""
    if not as_json:
        say(commands.check(_host(app)))
        return
    program, problems = _host(app).check()
    ok = all(problem.warning for problem in problems)
    listed = list(map(problem_json, problems))
    print_json({"ok": ok, "schedules": list(program.entries), "problems": listed})
    raise click.exceptions.Exit(0 if ok else 2)


@lua.command()
@click.argument("subject", metavar="[OBJECT | PATH]", default="")
@json_option
@with_app
def schedule(app: App, subject: str, as_json: bool) -> None:
    """List the modules that have schedules, or show an object's module, or one module.

    PATH is relative to object_logic/, or starts with global_logic/.
    """
    app._registry.build()  # Raises if any source has a mistake.
    found = commands.inspect(_host(app), subject)
    if as_json:
        print_json(found.modules)
    else:
        say(found.text)


@lua.command()
@click.argument("assignment", metavar="OBJECT=PATH")
@with_database
def parent(app: App, assignment: str) -> None:
    """Attach a module to an object, as in 12=clock.lua. An empty path detaches."""
    say(commands.parent(app.lua._host, assignment))


@lua.command()
@click.argument("object")
@with_database
def destroy(app: App, object: str) -> None:
    """Detach an object, skip its unstarted firings and cancel its durable timers."""
    number = object_number(object)
    had_any = app.lua.destroy(number)
    say(f"#{number} is destroyed." if had_any else f"#{number} had no module and no timer.")


@lua.command()
@with_app
def reload(app: App) -> None:
    """Check the modules here, and then have every runner read its own files again."""
    say(commands.reload(_host(app)))
    say("Each runner follows within a second, and says in its log how that went.")


def _host(app: App) -> LuaHost:
    if app.lua._host.program is None:
        app._registry.build()  # A source that did not load says why better than we could.
    return app.lua._host
