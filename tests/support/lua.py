"""A folder of Lua modules, and a world that records what they do."""

from duetime import App
from duetime.lua import World


class RecordingWorld(World):
    def __init__(self, **functions):
        self.heard = []
        self.going = set()
        self.records = []
        self._functions = {"record": self.records.append, **functions}

    def is_live(self, object):
        return object not in self.going

    def pemit(self, object, text):
        self.heard.append((object, text))

    def functions(self):
        return self._functions


def module(body, *, name="tick", cron="* * * * *", before=""):
    """A module with one schedule. `body` is on line 3."""
    return (
        f"{before}\n"
        f'return {{ schedules = {{ {{ name = "{name}", cron = "{cron}", handler = function(ctx)\n'
        f"{body}\n"
        "end } } }\n"
    )


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def hosted(root, files, *, app=None, world=None, **options):
    """An app that has loaded these files, and its world."""
    app, world = app or App(db=root / "duetime.db"), world or RecordingWorld()
    app.lua.configure(world=world, **options)
    app.load(write(root, files))
    return app, world


def run(root, body, files=None, **options):
    """What a function with this body returns. It starts on line 1."""
    main = f"return {{ run = function(...) {body}\nend }}"
    app, _ = hosted(root, {"global_logic/main.lua": main, **(files or {})}, **options)
    return app.lua.module("global_logic/main.lua")["run"]()
