"""A tiny game server. Lua modules give it its commands and its schedules."""

import argparse
import asyncio
import hmac
import logging
import os
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from duetime import App
from duetime.errors import DuetimeError
from duetime.lua import World

log = logging.getLogger("world")

FRAME = 1 / 20
LUA_BUDGET = "30ms"
FIRST_SHEEP = 1_000_000


class Game(World):
    """All of it runs on the event loop, Lua handlers too, so it needs no locks."""

    def __init__(self, app: App, wizard_password: str, sheep: int) -> None:
        self._app, self._wizard_password = app, wizard_password
        self.sheep = range(FIRST_SHEEP, FIRST_SHEEP + sheep)
        self._names: dict[str, int] = {}
        self._frames: deque[tuple[float, int]] = deque(maxlen=200)
        self._players: dict[int, asyncio.StreamWriter] = {}
        self._wizards: set[int] = set()
        self._numbers = count(2)  # God is 1.

    def is_live(self, object: int) -> bool:
        return object in self._players or object in self.sheep

    def resolve(self, name: str) -> int | None:
        return self._names.get(name.lower())

    def pemit(self, object: int, text: str) -> None:
        if player := self._players.get(object):
            player.write(text.replace("\n", "\r\n").encode(errors="replace") + b"\r\n")

    def functions(self) -> Mapping[str, Callable[..., object]]:
        return {"world.players": lambda: list(self._players), "world.pace": self._pace}

    async def run_frames(self) -> None:
        """Twenty a second. A frame that overruns is not made up for."""
        now = asyncio.get_running_loop().time
        while True:
            self._frames.append((now(), self._app.lua.pump(LUA_BUDGET)))
            await asyncio.sleep(FRAME - now() % FRAME)

    async def play(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        player = next(self._numbers)
        self._players[player], self._names[f"guest{player}"] = writer, player
        try:
            await self._app.aio.lua.attach(player, "clock.lua")
            self.pemit(player, f"You are #{player}, guest{player}.")
            self.pemit(player, "Try: who, pace, remind 3, wizard PASSWORD, quit.")
            with suppress(ConnectionError, ValueError):  # ValueError: a line of over 64 KiB.
                while (line := await reader.readline()) and line.strip() != b"quit":
                    await self._obey(player, line.decode(errors="replace").strip())
                    await writer.drain()
        finally:
            del self._players[player], self._names[f"guest{player}"]
            writer.close()
            await self._app.aio.lua.destroy(player)

    def disconnect_everyone(self) -> None:
        for player in self._players.values():
            player.close()

    def _pace(self) -> str:
        seconds = max(FRAME, self._frames[-1][0] - self._frames[0][0])
        frames, handlers = len(self._frames) - 1, sum(ran for _, ran in self._frames)
        return f"{frames / seconds:.1f} frames and {handlers / seconds:,.0f} handlers a second."

    async def _obey(self, player: int, line: str) -> None:
        word, _, rest = line.partition(" ")
        if reply := await self._app.aio.lua.command(line, wizard=player in self._wizards):
            self.pemit(player, reply)
        elif word == "wizard":
            if rest and hmac.compare_digest(rest.encode(), self._wizard_password.encode()):
                self._wizards.add(player)
            self.pemit(player, "You are a wizard." if player in self._wizards else "No.")
        elif word:
            try:
                self._run_command(player, word, rest)
            except DuetimeError as error:
                log.error("a command failed: %s", error)
                self.pemit(player, "Something went wrong.")

    def _run_command(self, player: int, word: str, rest: str) -> None:
        # Looked up each time, so that a reload takes effect.
        commands = self._app.lua.module("global_logic/commands.lua")["commands"]
        if word in commands:
            commands[word]({"enactor": player}, rest)
        else:
            self.pemit(player, "Huh?")


async def serve(app: App, port: int, wizard_password: str, sheep: int) -> None:
    game = Game(app, wizard_password, sheep)
    app.lua.configure(world=game, pumped=True)
    app.load(Path(__file__).with_name("lua"))
    await app.aio.lua.attach_many(game.sheep, "sheep.lua")
    async with app.running(), await asyncio.start_server(game.play, "127.0.0.1", port) as server:
        log.info("listening on 127.0.0.1 port %d", server.sockets[0].getsockname()[1])
        try:
            await game.run_frames()
        finally:
            game.disconnect_everyone()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=4201)
    parser.add_argument("--objects", type=int, default=100, help="how many sheep graze")
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        asyncio.run(serve(App(), given.port, os.environ.get("WIZARD_PASSWORD", ""), given.objects))
    except (DuetimeError, OSError) as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        pass
