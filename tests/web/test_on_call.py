"""What someone on call asks of the dashboard, in a browser. The tests share one untidy app."""

import re

import pytest
from playwright.sync_api import expect

from duetime.web import dashboard
from tests.support.chromium import serving
from tests.web.untidy import untidy

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with untidy(tmp_path_factory.mktemp("untidy")) as world:
        yield world


@pytest.fixture(scope="module")
def page(browser, world):
    with (
        serving(dashboard(world[0])) as home,
        browser.new_context(base_url=home, viewport=PHONE) as context,
    ):
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.clock.install()
        yield page


def text(page, selector="main"):
    return " ".join(page.locator(selector).inner_text().split())


def follow(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def search(page, words):
    page.get_by_label("Search").fill(words)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_failing_work_comes_first_and_is_one_click_from_its_traceback(page):
    page.goto("/")
    assert text(page, "h1") == "Ready, but work is failing"
    assert text(page, ".schedules tbody tr >> nth=0").startswith("bill failing")
    row = page.locator(".schedules tbody tr").nth(1)
    expect(row).to_contain_text(re.compile(r"sync_stock\s+failing"))
    expect(row.get_by_role("img")).to_have_accessible_name("1 retrying. The latest: retrying.")
    follow(page, "ConnectionError: the <b>warehouse</b> hung up")
    assert text(page, "h1") == "sync_stock retrying"
    assert "Traceback (most recent call last)" in text(page)


def test_lost_work_and_failed_alerts_come_before_advice(page):
    page.goto("/")
    shown = text(page, "[aria-label=Readiness] > .findings")
    assert re.search("has been failing.*has 1 dead letter.*Alerts to .* have failed", shown)
    assert "clock change" not in shown
    expect(page.locator("#more-findings")).to_contain_text("clock change")


def test_a_local_date_is_explained_in_all_its_zones_and_for_one_tenant(page):
    page.goto("/schedule?name=digest")
    assert "2026-01-02 02:00:00 local time 60 completed" in text(page)
    follow(page, "Explain")
    assert "60 tenants in Asia/Tokyo, Europe/Berlin, America/New_York" in text(page)
    for tenant, zone in (("shop-01", "Asia/Tokyo"), ("shop-02", "America/New_York")):
        page.get_by_label("Target").fill(tenant)
        follow(page, "Explain", "button")
        assert f"digest for {tenant} 2026-01-02 02:00:00 {zone} Completed" in text(page)


def test_a_tenant_has_its_own_next_instants_in_its_own_zone(page):
    search(page, "SHOP-01")
    follow(page, "shop-01")
    assert re.search(
        "digest .* completed 2026-01-02 02:00:00 Asia/Tokyo 2026-01-03 02:00:00 Asia/Tokyo"
        ".* Trial ends .* weekly-report",
        text(page),
    )
    follow(page, "digest")
    coming = text(page, "[aria-labelledby=coming]")
    assert re.findall(r"01-0(\d) 02:00:00 Asia/Tokyo", coming) == list("34567")


def test_lateness_says_that_it_leaves_backfills_out(page):
    page.goto("/schedule?name=import_history")
    assert "were backfilled" in text(page, "[aria-labelledby=lateness]")


@pytest.mark.parametrize("words", ["customer-217", "cart:217", "nudge 217."])
def test_one_timer_is_found_among_300(page, words):
    page.goto("/timers")
    search(page, words)
    assert "customer-217 Nudge 217. cart:217" in text(page, "tbody tr")


def test_timers_are_paged_both_ways(page):
    page.goto("/firings?schedule=timer:remind")
    seen = []
    for button in ("Next page", "Next page", "Previous page", "Previous page"):
        seen.append(text(page, "tbody"))
        follow(page, button)
    assert len(set(seen)) == 3
    assert (seen[3], text(page, "tbody")) == (seen[1], seen[0])


def test_a_follower_says_what_it_waits_for_and_leads_to_the_dead_letters(page):
    page.goto("/schedule?name=summarise")
    assert "waiting for bill: 1 of 60 is a dead letter" in text(page, "[aria-labelledby=recent]")
    assert "starts only once bill has completed" in text(page, "[aria-labelledby=coming]")
    page.goto("/")
    with page.expect_navigation():
        page.locator(".schedules").get_by_role("link", name="dead letters of bill").click()
    assert "dead shop-03 ValueError: no card on file" in text(page, "tbody")


@pytest.mark.parametrize(
    ("address", "says"),
    [
        ("schedule?name=legacy", "retired at 2026-01-01 12:00:00 UTC.* 11:00:00 UTC completed"),
        ("schedule?name=old_invoice", "renamed to invoice.* 2026-01-01 11:00:00 UTC completed"),
        ("schedule?name=fetch_rates", "snoozed for 1d: the bank has not published"),
        ("schedule?name=count_orders", "completed took 0ms result logs"),
        ("schedule?name=newsletter", r"Limit mail \(1/h\)"),
        ("firing?id=pay@20260102T090000", "moved from the 3rd"),
        ("firing?id=tally@20260102T020000", "Upstream digest: 60 completed"),
        ("runners", "mail 1/h .* 4 timers of welcome"),
        ("search?q=keep 7", "/usr/local/bin/rotate-logs --keep 7"),
    ],
)
def test_it_shows_on_a_phone_with_a_zone_for_each_time(page, address, says):
    page.goto(f"/{address}")
    shown = text(page)
    assert re.search(says, shown)
    assert not re.search(r"\d\d:\d\d:\d\d(?! (UTC|local time|\w+/))", shown)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize("label", ["Search", "Time"])
def test_it_keeps_refreshing_around_a_field(page, world, label):
    app, _ = world
    page.goto("/schedule?name=archive")
    page.get_by_label(label).press_sequentially("13")
    page.keyboard.press("ArrowLeft")
    app.pause("archive")
    page.clock.fast_forward(5_000)
    expect(page.locator("h1")).to_contain_text("paused")
    app.resume("archive")
    page.keyboard.type("2")
    expect(page.get_by_label(label)).to_have_value("123")


def test_it_tells_its_age_while_selected_text_holds_it_still(page):
    page.goto("/ledger")
    page.locator("h1").select_text()
    page.clock.fast_forward(180_000)
    expect(page.get_by_role("status")).to_contain_text("text is selected. It is 3m old.")
