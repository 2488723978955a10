from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from duetime.web import dashboard
from tests.support.chromium import serving

pytestmark = pytest.mark.slow

PATIENCE = 60_000
READY = "Ready, but work is failing"
PAGES = (
    "",
    "schedule?name=export",
    "schedule?name=bill",
    "why?name=bill",
    "firing?id=export@20260101T010000",
    "firings?schedule=bill",
    "fire?name=bill",
    "dead-letters",
    "timers",
    "runners",
    "ledger",
    "search?q=t",
    "tenant?id=t3",
)

expect.set_options(timeout=PATIENCE)


@pytest.fixture
def open_page(browser, shop, sim):
    """Opens the dashboard, mounted under a prefix, in a page whose clock the test moves."""
    with ExitStack() as cleanup:

        def open_page(token=None, **options):
            host = Starlette(routes=[Mount("/ops", dashboard(shop, token=token))])
            home = f"{cleanup.enter_context(serving(host))}/ops/"
            page = cleanup.enter_context(browser.new_context(base_url=home, **options)).new_page()
            page.set_default_timeout(PATIENCE)
            page.clock.install()
            page.goto("")
            return page

        yield open_page


def tab_to(page, name):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return
    pytest.fail(f"the Tab key never reaches {name}")


def press_enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_signing_in_finding_a_schedule_and_pausing_it_by_keyboard(open_page, shop):
    page = open_page(token="correct-horse")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("correct-horse")
    press_enter(page)
    page.keyboard.type("/pol")
    press_enter(page)
    expect(page.locator(".results li")).to_have_count(1)
    for name in ("poll", "Pause"):
        tab_to(page, name)
        press_enter(page)
    expect(page.get_by_label("Reason")).to_be_focused()
    assert "paused" not in [entry.kind for entry in shop.ledger()]
    page.keyboard.type("a migration")
    press_enter(page)
    expect(page.get_by_role("status")).to_contain_text("Paused.")
    paused = [(e.detail, e.actor) for e in shop.ledger() if e.kind == "paused"]
    assert paused == [("a migration", "web@127.0.0.1")]


def test_a_dead_letter_is_retried_without_scripts(open_page, shop):
    page = open_page(java_script_enabled=False)
    page.get_by_role("link", name="Dead letters", exact=True).click()
    exports = page.locator("section", has=page.get_by_role("heading", name="export"))
    exports.get_by_role("link", name="Retry").click()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("retrying")
    assert [firing.status for firing in shop.firings("export")] == ["pending"]


@pytest.fixture
def with_recurrences(shop):
    shop.schedule(name="send", scope="per_recurrence", on_misfire="run_all")(lambda: None)


@pytest.mark.usefixtures("with_recurrences")
def test_a_strangers_recurrence_is_found_explained_paused_fired_and_removed(open_page, shop, sim):
    key, owner = " ../<b>\"50%\" & 'up'#" + "x" * 150, "user/<i>?" + "y" * 150
    shop.recurrences.put("send", key, "every hour", tz="Europe/Berlin", owner=owner)
    shop.recurrences.put("send", "another", "every day")
    sim.advance("1h")
    page = open_page(viewport={"width": 360, "height": 740})

    def click(role, name):
        with page.expect_navigation():
            page.get_by_role(role, name=name, exact=True).first.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url

    click("link", "Recurrences")
    page.get_by_label("Owner").fill(owner)
    click("button", "Find")
    expect(page.locator("tbody tr")).to_have_count(1)
    click("link", key)
    page.get_by_label("Time").fill("2026-01-01T05:00+01:00")
    click("button", "Explain")
    expect(page.get_by_role("heading", name="Completed")).to_be_visible()
    click("link", key)
    click("link", "Pause")
    click("button", "Pause")
    expect(page.get_by_text("Paused by web@127.0.0.1")).to_be_visible()
    sim.advance("1h")
    click("link", "Resume")
    page.get_by_label("Catch up").check()
    click("button", "Resume")
    click("link", "Fire")
    page.get_by_label("One more firing").check()
    click("button", "Fire")
    sim.advance("1m")
    click("link", key)
    expect(page.locator("tbody tr", has_text="completed")).to_have_count(3)
    click("link", "Remove")
    click("button", "Remove")
    expect(page.get_by_role("status")).to_contain_text("Removed.")
    assert [each.key for each in shop.recurrences.list()] == ["another"]


def test_a_page_refreshes_itself_and_keeps_the_readers_place(open_page, sim):
    page = open_page()
    expect(page.get_by_role("heading", level=1)).to_have_text(READY)
    page.get_by_role("link", name="poll", exact=True).focus()
    sim.outage("1h")
    page.clock.fast_forward(5_000)
    expect(page.get_by_role("heading", level=1)).to_have_text("Not ready")
    expect(page).to_have_title("Not ready · duetime")
    expect(page.get_by_role("link", name="poll", exact=True)).to_be_focused()


def test_a_page_says_when_it_is_out_of_date(open_page):
    page = open_page()
    page.context.set_offline(True)
    page.clock.fast_forward(5_000)
    expect(page.get_by_text("this page is out of date")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text(READY)


def test_a_page_outlasts_its_hosts_error_page_and_says_when_the_session_has_ended(open_page):
    page = open_page()
    answer = {"status": 500, "body": "<main>The host's own page</main>"}
    page.route(page.url, lambda route: route.fulfill(**answer))
    page.clock.fast_forward(5_000)
    expect(page.get_by_text("The dashboard is not answering")).to_be_visible()
    answer = {"status": 302, "headers": {"location": "/login"}}
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    expect(page.get_by_text("The dashboard is not answering")).to_be_hidden()
    expect(page.get_by_role("heading", level=1)).to_have_text(READY)


def test_every_page_fits_a_phone_in_the_dark_and_loads_nothing_from_outside(open_page, shop):
    shop.tenants.add("t3", tz="America/Argentina/Buenos_Aires")
    shop.schedule_after("1d", "remind", name="n" * 150, target="t" * 150)
    page = open_page(viewport={"width": 360, "height": 740}, color_scheme="dark")
    home, requests, complaints = page.url, [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    for address in PAGES:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 21, 24)")
    assert complaints == []
    assert all(request.startswith(home) for request in requests)
