import pytest

from duetime import App
from duetime.errors import UsageError
from duetime.web import dashboard
from tests.support.browsing import HERE, LISTS, client_of, crawl, visit, words

TOKEN = "correct-horse"


@pytest.fixture
def idle(sqlite_url):
    app = App(db=sqlite_url)
    app.schedule("every hour", name="poll")(lambda: None)
    yield app
    app._context.store.close()


@pytest.mark.parametrize(
    ("host", "options", "status"),
    [
        ("localhost", {}, 200),
        ("127.0.0.1:9", {}, 200),
        ("[::1]:8420", {}, 200),
        ("other.example", {}, 400),
        ("localhost.other.example", {}, 400),
        ("other.example@localhost", {}, 400),
        ("", {}, 400),
        ("OPS.example:443", {"allowed_hosts": ["ops.example"]}, 200),
        ("ops.example", {"allowed_hosts": "ops.example"}, 200),
        ("localhost", {"allowed_hosts": ["ops.example"]}, 400),
        ("a.ops.example", {"allowed_hosts": ["*.ops.example"]}, 200),
        ("oops.example", {"allowed_hosts": ["*.ops.example"]}, 400),
        ("other.example", {"token": TOKEN}, 401),
        ("other.example", {"token": TOKEN, "allowed_hosts": ["ops.example"]}, 400),
    ],
)
def test_it_answers_only_to_its_own_names(idle, host, options, status):
    assert visit(idle, **options).get("/timers", headers={"host": host}).status_code == status


def test_without_a_token_another_machine_is_refused_whatever_name_it_uses(idle):
    assert client_of(dashboard(idle), address="192.0.2.7").get("/").status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"origin": "null"},
        {"origin": "http://other.example"},
        {"origin": "http://localhost:9000"},
        {"origin": HERE, "sec-fetch-site": "same-site"},
    ],
)
def test_a_form_from_elsewhere_does_nothing(idle, headers):
    client = visit(idle)
    del client.headers["origin"]
    for address in ("/pause", "/api/pause"):
        assert client.post(address, data={"name": "poll"}, headers=headers).status_code == 403
    assert list(idle.ledger()) == []


def test_a_script_needs_the_token_and_no_origin(idle):
    client = visit(idle, token=TOKEN)
    del client.headers["origin"]
    for token, status in (("wrong", 401), ("", 401), (TOKEN, 200)):
        headers = {"authorization": f"Bearer {token}"}
        assert client.get("/api/", headers=headers).status_code == status
        assert (
            client.post("/api/pause", json={"name": "poll"}, headers=headers).status_code == status
        )
    assert [entry.kind for entry in idle.ledger()] == ["paused"]


def test_a_browser_signs_in_and_goes_where_it_was_going(idle):
    client = visit(idle, token=TOKEN)
    for address in LISTS:
        assert words(client.get(address)).startswith("Sign in")
    assert 'value="schedule?name=poll"' in client.get("/schedule?name=poll").text
    assert "That is not the token" in words(client.post("/sign-in", data={"token": "é"}))
    page = client.post("/sign-in", data={"token": TOKEN, "next": "schedule?name=poll"})
    assert words(page).startswith("poll")
    cookie = page.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie + page.text


@pytest.mark.parametrize("wanted", ["//other.example", "https://other.example", "../admin"])
def test_signing_in_leads_nowhere_else(idle, wanted):
    form = {"token": TOKEN, "next": wanted}
    answer = visit(idle, token=TOKEN).post("/sign-in", data=form, follow_redirects=False)
    assert answer.headers["location"] == "./"


@pytest.mark.parametrize("token", ["", "two words"])
def test_an_unusable_token_is_refused_rather_than_ignored(idle, token):
    with pytest.raises(UsageError, match="token"):
        dashboard(idle, token=token)


def test_read_only_offers_no_action_and_refuses_any(shop, sim):
    client = visit(shop, read_only=True)
    pages = crawl(client, f"{HERE}/").values()
    assert {page.status_code for page in pages} == {200}
    assert not any('method="post"' in page.text for page in pages)
    assert client.post("/pause", data={"name": "poll"}).status_code == 403
    assert client.post("/api/pause", json={"name": "poll"}).status_code == 403
    assert "paused" not in [entry.kind for entry in shop.ledger()]


def test_signing_out_takes_a_post_from_our_own_pages(idle):
    client = visit(idle, token=TOKEN, read_only=True)
    assert "Sign out" not in client.get("/").text
    assert "Sign out" in client.post("/sign-in", data={"token": TOKEN}).text
    assert client.post("/sign-out", headers={"origin": "http://other.example"}).status_code == 403
    assert client.get("/sign-out").status_code == 200
    assert words(client.post("/sign-out")).startswith("Sign in")
    assert client.get("/api/").status_code == 401


def test_without_a_token_there_is_nothing_to_sign_out_of(idle):
    assert "Sign out" not in visit(idle).get("/").text
