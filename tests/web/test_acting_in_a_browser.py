import os
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from duetime import App
from duetime.web import dashboard
from tests.support.chromium import serving
from tests.support.confirming import fail_transaction
from tests.support.proxy import Proxy
from tests.support.servers import free_port
from tests.support.tls import adding_tls

pytestmark = pytest.mark.slow

TOKEN = "correct-horse"
PHONE = {"width": 360, "height": 740}
SEND = """async form => {
    await fetch(form.action, {method: "POST", body: new URLSearchParams(new FormData(form))});
}"""

expect.set_options(timeout=60_000)


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def shows(page, text):
    expect(page.get_by_text(text)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def sign_in(page):
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Sign in")


def sign_out(page):
    press(page, "Sign out")
    assert page.context.cookies() == []
    expect(page.get_by_label("Token")).to_be_visible()


@pytest.fixture
def with_a_follower(shop):
    shop.schedule(name="publish", after="export", after_outcome="completed")(lambda: None)


@pytest.mark.usefixtures("with_a_follower")
@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_acting_under_a_prefix(browser, shop, db, sim, monkeypatch):
    site = Starlette(routes=[Mount("/ops", dashboard(shop, token=TOKEN))])
    with serving(site) as home, browser.new_context(base_url=f"{home}/ops/", viewport=PHONE) as tab:
        page = tab.new_page()
        page.goto("fire?name=bill")
        sign_in(page)

        shows(page, "Outside the cadence, however recently it ran. Queues a firing for each of 8")
        page.get_by_label("One more firing").check()
        page.locator("main form").evaluate(SEND)  # The first click of two.
        press(page, "Fire")
        shows(page, "took effect once. It queued 8 firings.")
        assert len(list(shop.firings("bill", status="pending"))) == 8

        page.goto("fire?name=poll")
        press(page, "Fire")
        shows(page, "is already claimed")
        press(page, "a firing that is completed", "link")
        assert page.url.endswith("id=poll@20260101T030000Z")

        page.goto("fire?name=bill")
        page.locator("[name=at]").fill("2026-01-02T02:00:00Z")
        page.locator("[name=target]").fill("t1")
        press(page, "Fire")
        shows(page, "Queues 1 firing for t1, with the instant 2026-01-02 02:00")
        press(page, "Fire")
        shows(page, "Fired. Queued 1 firing,")

        page.goto("cancel?id=export@20260101T010000")
        shows(page, "publish waits for it to complete")

        shop.pause("poll")
        sim.outage("2h")
        page.goto("resume?name=poll")
        shows(page, "Runs 2 instants.")
        fail_transaction(monkeypatch, shop, 1, after_commit=True)
        press(page, "Resume")
        shows(page, "it is not known whether")
        press(page, "Send it again")
        shows(page, "took effect once.")
        sign_out(page)


@contextmanager
def duetime_web(*arguments):
    """Yields its port."""
    command = [Path(sys.executable).with_name("duetime"), "web", "--port", "0", *arguments]
    environment = os.environ | {"DUETIME_WEB_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield httpx.URL(server.stderr.readline().split()[-1]).port
        finally:
            server.terminate()


def test_the_command_behind_a_proxy_that_adds_tls(browser, postgres, postgres_url, tmp_path):
    name = "ops.localhost"  # A browser takes any such name for this machine.
    source = tmp_path / "schedules.py"
    source.write_text(
        "from duetime import App\n"
        "app = App()\n"
        "app.schedule('every hour', name='poll')(lambda: None)\n"
    )
    with ExitStack() as cleanup:
        enter = cleanup.enter_context
        link = enter(closing(Proxy(postgres.port)))
        behind = enter(
            duetime_web("-s", source, "--db", link.url(postgres_url), "--allow-host", name)
        )
        port = enter(adding_tls(behind, "/ops", name, tmp_path))
        options = {"viewport": PHONE, "ignore_https_errors": True}
        tab = enter(browser.new_context(base_url=f"https://{name}:{port}/ops/", **options))
        page = tab.new_page()
        page.clock.install()

        assert page.goto(f"https://127.0.0.1:{port}/ops/").status == 400
        shows(page, "does not answer to that host name")
        page.goto("pause?name=poll")
        sign_in(page)
        [cookie] = tab.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/ops")

        link.move_to(free_port())
        press(page, "Pause")
        shows(page, "this request changed nothing")
        expect(page.locator("main")).not_to_contain_text("keeps trying")
        link.move_to(postgres.port)
        press(page, "Send it again")
        shows(page, "Paused. Work that is running will finish.")

        link.move_to(free_port())
        page.goto("fire?name=poll")
        shows(page, "Try again")
        expect(page.locator("main")).not_to_contain_text("keeps trying")
        page.goto("ledger")
        shows(page, "This page keeps trying.")
        page.get_by_role("button", name="Freeze").click()
        expect(page.get_by_text("This page keeps trying.")).to_be_hidden()
        page.get_by_role("button", name="Freeze").click()
        link.move_to(postgres.port)
        page.clock.fast_forward(5_000)
        expect(page.locator("main")).to_contain_text("no reason given")
        sign_out(page)

    app = App(db=postgres_url)
    with closing(app._context.store):
        assert [entry.kind for entry in app.ledger()] == ["paused"]
