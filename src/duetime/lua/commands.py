"""`check`, `schedule`, `parent` and `reload`, worded once for wizards and for the command line."""

from collections.abc import Callable
from typing import NamedTuple, NotRequired, TypedDict

from duetime.errors import DefinitionError, DuetimeError, UsageError, printable
from duetime.lua import attachments
from duetime.lua.host import LuaHost, full_path
from duetime.lua.runtime.folders import OBJECT_LOGIC
from duetime.lua.runtime.interpreter import text_of
from duetime.plurals import counted

_MOST_OBJECTS_SHOWN = 200
_USAGE = "Use @lua/check, @lua/schedule [OBJECT or PATH], @lua/parent OBJECT=PATH or @lua/reload."


class EntryView(TypedDict):
    name: str
    cron: str


class ModuleView(TypedDict):
    module: str
    scope: str
    schedules: list[EntryView]
    attached: NotRequired[int]
    objects: NotRequired[list[int]]
    missing: NotRequired[bool]


class Inspection(NamedTuple):
    modules: list[ModuleView]
    text: str


def check(host: LuaHost) -> str:
    program, warnings = host.checked()
    return "\n\n".join([*map(str, warnings), f"Lua is fine: {program.summary()}."])


def reload(host: LuaHost) -> str:
    reply = host.reload()
    host.ask_runners_to_reload()
    return reply


def parent(host: LuaHost, assignment: str) -> str:
    given, equals, path = assignment.partition("=")
    if not equals:
        raise UsageError("give OBJECT=PATH, as in 12=clock.lua. An empty path detaches.")
    object = _object(host, given)
    if path.strip():
        return f"#{object} now has {attach(host, [object], path)}."
    was_attached = attachments.detach(host.context, host.departures, object)
    return f"#{object} is detached." if was_attached else f"#{object} had no module."


def attach(host: LuaHost, objects: list[int], path: str) -> str:
    """Returns the module's full path."""
    module = host.module_named(path)
    if not module.startswith(OBJECT_LOGIC):
        raise UsageError(f"{module} is global. Only a module in {OBJECT_LOGIC} can be attached.")
    attachments.attach(host.context, host.departures, objects, module)
    return module


def inspect(host: LuaHost, subject: str) -> Inspection:
    """`subject` is nothing, an object, or a module's path."""
    program, counts = host.current(), attachments.attachment_counts(host.context)

    def view(module: str) -> ModuleView:
        entries = program.modules.get(module, [])
        listed = [EntryView(name=text_of(e.name), cron=text_of(e.cron)) for e in entries]
        found = ModuleView(module=module, scope="global", schedules=listed)
        if module.startswith(OBJECT_LOGIC):
            found["scope"], found["attached"] = "object", counts.get(module, 0)
        if module not in program.modules:
            found["missing"] = True
        return found

    if not (subject := subject.strip()):
        modules = [module for module, entries in program.modules.items() if entries]
        modules += (module for module in counts if module not in program.modules)
        views = sorted(map(view, modules), key=lambda each: each["scope"] == "global")
        return Inspection(views, "\n".join(map(_text, views)) or "No Lua module has schedules.")
    path = full_path(subject)
    is_module = path in (*program.modules, *counts)
    if not is_module and (host.find_object(subject) is not None or not _is_like_a_path(subject)):
        object = _object(host, subject)
        if (own := attachments.module_of(host.context, object)) is None:
            return Inspection([], f"#{object} has no module.")
        return Inspection([view(own)], f"#{object} has {_text(view(own))}")
    found = view(path if path in counts else host.module_named(subject))
    if found["scope"] == "object":
        found["objects"] = attachments.attached_to(host.context, found["module"])
    return Inspection([found], _text(found))


def answer(host: LuaHost, text: str, *, wizard: bool) -> str | None:
    """None if `text` is not an @lua command."""
    word, argument = [*text.split(maxsplit=1), "", ""][:2]
    name, _, switch = word.lower().partition("/")
    if name != "@lua":
        return None
    if not wizard:
        return "Permission denied."
    commands: dict[str, Callable[[], str]] = {
        "schedule": lambda: inspect(host, argument).text,
        "parent": lambda: parent(host, argument),
    }
    if not argument:
        commands |= {"check": lambda: check(host), "reload": lambda: reload(host)}
    try:
        return commands[switch]() if switch in commands else _USAGE
    except DefinitionError as error:
        kept = "\n\nLua was not reloaded, and the old modules stay." if switch == "reload" else ""
        return f"{error}{kept}"
    except DuetimeError as error:
        return str(error)


def _is_like_a_path(text: str) -> bool:
    return "." in text or "/" in text


def _object(host: LuaHost, text: str) -> int:
    if (object := host.find_object(text)) is None:
        raise UsageError(
            f"{text.strip()!r:.100} is not an object that the world knows by name."
            " Give its number, as in 12 or #12. A module's path ends in .lua."
        )
    return object


def _text(view: ModuleView) -> str:
    count = view.get("attached")
    scope = "global" if count is None else f"{counted(count, 'object')} attached"
    lines = [f"{view['module']} ({scope})"]
    width = max((len(entry["name"]) for entry in view["schedules"]), default=0)
    lines += (f"  {each['name']:{width}}  {each['cron']}" for each in view["schedules"])
    if not view["schedules"]:
        lines.append("  the module is missing" if view.get("missing") else "  no schedules")
    if objects := view.get("objects"):
        shown = " ".join(f"#{object}" for object in objects[:_MOST_OBJECTS_SHOWN])
        more = len(objects) - _MOST_OBJECTS_SHOWN
        lines.append(f"  objects: {shown}{f' and {more:,} more' if more > 0 else ''}")
    return "\n".join(map(printable, lines))
