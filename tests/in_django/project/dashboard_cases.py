"""The dashboard's tests. test_dashboard.py gives them their settings, and runs them."""

import re
from html import unescape
from unittest import mock
from urllib.parse import parse_qs, urlsplit

from dashboard_urls import urlpatterns
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test import Client, TestCase, override_settings
from django.urls import get_script_prefix, set_script_prefix
from shop.schedules import write

from duetime.django import app
from duetime.web.pages import PAGES

HOME = "/ops/scheduler/"
JSON = "application/json"


@app.schedule(scope="per_recurrence")
def remind():
    pass


def only(pattern):
    return override_settings(ROOT_URLCONF=type("Urls", (), {"urlpatterns": [pattern]}))


def actors():
    return [entry.actor for entry in app.ledger() if entry.kind == "paused"]


def sent_to(response):
    """The login's address, and the way back."""
    url = urlsplit(response["location"])
    return url.path, parse_qs(url.query)["next"][0]


class Dashboard(TestCase):
    def setUp(self):
        app.fire("count")

    def sign_in(self, *permissions, **flags):
        user = User.objects.create(username="ada", **{"is_staff": True} | flags)
        codenames = [f"{each}_dashboard" for each in permissions]
        user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        self.client.force_login(user)
        return user

    def test_a_stranger_is_sent_to_the_admins_login_and_back(self):
        wanted = f"{HOME}schedule?name=count"
        assert sent_to(self.client.get(wanted)) == ("/admin/login/", wanted)
        sent = self.client.post(f"{HOME}pause", {"name": "count"})
        assert sent_to(sent) == ("/admin/login/", f"{HOME}pause?name=count") and not actors()
        self.assertContains(self.client.get(f"{HOME}api/ledger"), "Sign in at", status_code=403)
        assert self.client.get(f"{HOME}static/style.css")["content-type"].startswith("text/css")

    def test_the_admin_site_has_its_say(self):
        self.sign_in("view")
        with mock.patch.object(admin.site, "has_permission", return_value=False):
            assert sent_to(self.client.get(HOME)) == ("/admin/login/", HOME)

    def test_without_the_admin_it_is_login_url_and_still_takes_staff(self):
        with only(urlpatterns[0]):
            assert sent_to(self.client.get(HOME)) == (settings.LOGIN_URL, HOME)
            self.sign_in("change", is_staff=False)
            self.assertContains(self.client.get(HOME), "ada is not staff", status_code=403)

    def test_staff_need_a_permission(self):
        self.sign_in()
        for page in ("", "api/"):
            self.assertContains(self.client.get(HOME + page), "view_dashboard", status_code=403)
        self.assertNotContains(self.client.get("/admin/"), "Dashboard")

    def test_a_viewer_is_offered_no_action_and_refused_any(self):
        self.sign_in("view")
        self.assertNotContains(self.client.get(f"{HOME}schedule?name=count"), "./pause")
        for page, options in (("pause", {}), ("api/pause", {"content_type": JSON})):
            refused = self.client.post(HOME + page, {"name": "count"}, **options)
            self.assertContains(refused, "duetime.change_dashboard", status_code=403)
        assert not actors()

    def test_every_link_leads_to_a_page_with_the_security_headers(self):
        self.sign_in("change")
        timer = app.schedule_after("1h", write, name="a/../b:c@d", input={"text": "<b>"})
        pages, waiting = {}, {""}
        while waiting:
            response = self.client.get(HOME + (address := waiting.pop()))
            assert response.status_code == 200, address
            assert "default-src 'none'" in response["content-security-policy"]
            pages[address] = response.text
            found = re.findall(r'(?:href|src)="(?:\./|(?=static))([^"#]*)', response.text)
            waiting |= set(map(unescape, found)) - pages.keys()
        assert {f"cancel?id={timer.id}", "static/refresh.js"} <= pages.keys()
        assert "<code>python manage.py duetime run</code>" in pages["runners"]
        assert not [address for address, text in pages.items() if "<code>duetime " in text]
        self.client.post(f"{HOME}cancel", {"id": timer.id})
        shown = self.client.get(f"{HOME}api/firing", {"id": timer.id})
        self.assertContains(shown, '"cancelled"')

    def test_an_action_needs_the_csrf_token_even_without_the_middleware(self):
        assert not [each for each in settings.MIDDLEWARE if "csrf" in each]
        self.client = Client(enforce_csrf_checks=True)
        self.sign_in("change")
        form = self.client.get(f"{HOME}pause?name=count").text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
        fields = {"name": "count"}
        assert self.client.post(f"{HOME}pause", fields).status_code == 403
        assert self.client.post(f"{HOME}api/pause", fields, JSON).status_code == 403
        assert not actors()
        done = self.client.post(f"{HOME}pause", fields | {"csrfmiddlewaretoken": token})
        assert done["location"] == "./schedule?name=count&done=paused"
        assert actors() == ["ada (web@127.0.0.1)"]
        resumed = self.client.post(f"{HOME}api/resume", fields, JSON, HTTP_X_CSRFTOKEN=token)
        assert resumed.json() == {"changed": True}

    def test_a_recurrence_is_paused_resumed_fired_and_removed_by_one_who_may(self):
        app.recurrences.put(remind, "a/b", "every day at 09:00")
        one, user = {"name": "remind", "key": "a/b"}, self.sign_in("view")
        for verb in ("pause", "resume", "remove"):
            assert self.client.post(f"{HOME}{verb}-recurrence", one).status_code == 403
        user.user_permissions.add(Permission.objects.get(codename="change_dashboard"))

        def do(action, fields):
            self.assertContains(self.client.get(HOME + action, fields), "csrfmiddlewaretoken")
            return self.client.post(HOME + action, fields, follow=True)

        self.assertContains(do("pause-recurrence", one), "Paused by ada (web@127.0.0.1)")
        assert app.recurrences.get(remind, "a/b").paused
        self.assertContains(do("resume-recurrence", one), "Resumed.")
        self.assertContains(
            do("fire", {"name": "remind", "target": "a/b", "extra": "true"}), "Fired."
        )
        self.assertContains(do("remove-recurrence", one), "Removed.")
        assert [firing.status for firing in app.firings("remind")] == ["skipped"]
        assert app.recurrences.get(remind, "a/b") is None

    def test_bad_requests_are_told_why(self):
        self.sign_in("change")
        assert self.client.get(f"{HOME}firing?id=nothing").status_code == 404
        assert self.client.post(f"{HOME}api/pause", "[", JSON).status_code == 400
        assert self.client.post(f"{HOME}api/pause", " " * 70_000, JSON).status_code == 413
        assert self.client.put(f"{HOME}pause").status_code == 405
        with override_settings(MIDDLEWARE=[]), self.assertRaises(ImproperlyConfigured):
            Client().get(HOME)

    def test_atomic_requests_holds_no_transaction_around_a_page(self):
        assert connection.settings_dict["ATOMIC_REQUESTS"]
        self.sign_in("view")
        with mock.patch.dict(PAGES, ledger=lambda *_: {"depth": len(connection.atomic_blocks)}):
            depth = self.client.get(f"{HOME}api/ledger").json()["depth"]
        assert depth == len(connection.atomic_blocks)

    def test_under_a_script_name_and_without_the_slash(self):
        self.assertRedirects(self.client.get(HOME[:-1]), HOME, 301, 302)
        self.addCleanup(set_script_prefix, get_script_prefix())
        set_script_prefix("/site/")  # As a server's handler does, and the test client's does not.
        response = self.client.get(HOME, SCRIPT_NAME="/site")
        assert sent_to(response) == ("/site/admin/login/", f"/site{HOME}")

    def test_the_admins_index_links_to_it_if_it_is_included(self):
        self.sign_in("view")
        link = "/admin/duetime/dashboard/"
        self.assertContains(self.client.get("/admin/"), f'href="{link}"')
        self.assertRedirects(self.client.get(link), HOME)
        with only(urlpatterns[1]):
            self.assertNotContains(self.client.get("/admin/"), link)
            assert self.client.get(link).status_code == 404

    async def test_under_asgi(self):
        user = await User.objects.acreate(username="root", is_staff=True, is_superuser=True)
        await self.async_client.aforce_login(user)
        await self.async_client.post(f"{HOME}pause", {"name": "count"})
        self.assertContains(await self.async_client.get(f"{HOME}ledger"), "root (web@127.0.0.1)")
