import asyncio
import logging
import re
import runpy
import shutil
from contextlib import suppress
from pathlib import Path

from duetime import App
from duetime.store import Location, store_at
from duetime.testing import ManualClock
from tests.support.fires import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/world"


def test_a_player_hears_a_notice_and_a_wizard_uses_the_four_commands(tmp_path, sqlite_url, caplog):
    folder = shutil.copytree(EXAMPLE, tmp_path / "world")
    serve = runpy.run_path(str(folder / "server.py"))["serve"]
    app, clock = App(), ManualClock("2026-01-01T14:06:59Z")
    app._context.swap_store(store_at(Location(sqlite_url), clock=clock))
    caplog.set_level(logging.INFO)

    async def play(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def expect(text, after=""):
            writer.write(f"{after}\r\n".encode())
            await asyncio.wait_for(reader.readuntil(text.encode()), 30)

        def let_pass(time):
            clock.advance(time)
            app._context.runner.heartbeat.wake()  # Or its lease would pass.
            app._context.nudge()

        await expect("You are #2, guest2.")
        await expect("Here: #2", after="who")
        await expect("You will be reminded.", after="remind 0.5")
        clock.advance("0.5s")
        await expect("Time is up.")
        let_pass("55s")
        await expect("The tower clock chimes 14:07.")
        await expect("handlers a second.", after="pace")
        await expect("Permission denied.", after="@lua/reload")
        await expect("No.", after="wizard guess")
        await expect("You are a wizard.", after="wizard xyzzy")
        await expect("clock.lua (1 object attached)", after="@lua/schedule")
        await expect("sheep.lua (30 objects attached)")
        await expect("#2 now has object_logic/hunger.lua.", after="@lua/parent Guest2=hunger.lua")
        hunger = folder / "lua/object_logic/hunger.lua"
        hunger.write_text(hunger.read_text().replace("rumbles", "growls"))
        await expect("Lua is fine: 5 modules, 4 schedules.", after="@lua/check")
        await expect("Lua reloaded", after="@lua/reload")
        let_pass("1m")
        await expect("Your stomach growls.")
        writer.close()

    async def main():
        server = asyncio.create_task(serve(app, 0, "xyzzy", 30))
        try:
            port = await asyncio.to_thread(
                eventually, lambda: re.search(r"port (\d+)", caplog.text)
            )
            await play(int(port[1]))
            await asyncio.to_thread(eventually, lambda: app.lua.module_of(2) is None)
        finally:
            server.cancel()
            with suppress(asyncio.CancelledError):
                await server

    asyncio.run(main())
