"""The dashboard as Django views, behind the admin's sign-in and Django's CSRF protection."""

from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.middleware.csrf import get_token
from django.shortcuts import resolve_url
from django.urls import NoReverseMatch, reverse
from django.utils.encoding import escape_uri_path
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_http_methods, require_safe
from starlette.responses import Response

from duetime.django.models import MAY_ACT, MAY_VIEW
from duetime.django.project import app
from duetime.errors import DuetimeError
from duetime.web.access import Refusal, actor
from duetime.web.actions import ACTIONS
from duetime.web.parameters import Parameters
from duetime.web.visit import Visit, Visitor, static_file

_CSRF_FIELD = "csrfmiddlewaretoken"


@login_not_required  # LoginRequiredMiddleware would send people to LOGIN_URL, not to the admin.
@require_http_methods(["GET", "HEAD", "POST"])
@csrf_protect
def page(request: HttpRequest, path: str = "") -> HttpResponse:
    if not hasattr(request, "user"):
        raise ImproperlyConfigured(
            "duetime's dashboard cannot tell who is signed in. Add Django's SessionMiddleware"
            " and AuthenticationMiddleware to MIDDLEWARE."
        )
    visit = Visit(app._context, path, _visitor(request, has_form=path in ACTIONS))
    try:
        if login := _login_needed(request):
            if visit.is_api:
                raise Refusal(403, f"Sign in at {login}, and send the session's cookie.")
            return redirect_to_login(_way_back(request), login)
        _check_may_view(request)
        response = visit.answer(_parameters(request), is_post=request.method == "POST")
    except DuetimeError as error:
        response = visit.failure(error)
    return _converted(response)


@login_not_required
@require_safe
def static(request: HttpRequest, path: str) -> HttpResponse:
    return _converted(static_file(path))


# Under ATOMIC_REQUESTS, each refresh could hold SQLite's write lock and keep the runners waiting.
for _alias in connections:
    transaction.non_atomic_requests(_alias)(page)
    transaction.non_atomic_requests(_alias)(static)


def _visitor(request: HttpRequest, *, has_form: bool) -> Visitor:
    may_act = _may(request, MAY_ACT)
    return Visitor(
        name=actor(request.user.get_username(), request.META.get("REMOTE_ADDR")),
        why_read_only=None if may_act else f"Acting takes the permission `{MAY_ACT}`.",
        hidden_fields={_CSRF_FIELD: get_token(request)} if has_form else {},
        program="python manage.py duetime",
    )


def _login_needed(request: HttpRequest) -> str | None:
    """Where to sign in, for one who has yet to."""
    try:
        login = reverse("admin:login")
    except NoReverseMatch:
        return None if request.user.is_authenticated else resolve_url(settings.LOGIN_URL)
    # The project's admin site may ask for more than a password, such as a second factor.
    return None if admin.site.has_permission(request) else login


def _check_may_view(request: HttpRequest) -> None:
    user = request.user
    if not (user.is_active and getattr(user, "is_staff", False)):
        raise Refusal(403, f"The dashboard is for staff, and {user.get_username()} is not staff.")
    if not (_may(request, MAY_VIEW) or _may(request, MAY_ACT)):
        raise Refusal(403, f"Viewing the dashboard takes the permission `{MAY_VIEW}`.")


def _may(request: HttpRequest, permission: str) -> bool:
    user: Any = request.user  # The project chooses its class, and the admin too needs has_perm.
    return bool(user.has_perm(permission))


def _way_back(request: HttpRequest) -> str:
    """An action that was sent after the session ended is offered for confirmation again."""
    if request.method != "POST":
        return request.get_full_path()
    return f"{escape_uri_path(request.path)}?{urlencode(_filled(request.POST))}"


def _parameters(request: HttpRequest) -> Parameters:
    if request.method != "POST":
        return Parameters(_filled(request.GET))
    if request.content_type == "application/json":
        return Parameters.in_json(request.body)
    return Parameters(_filled(request.POST))


def _filled(form: QueryDict) -> dict[str, str]:
    return {name: str(value) for name, value in form.items() if value and name != _CSRF_FIELD}


def _converted(response: Response) -> HttpResponse:
    status, headers = response.status_code, dict(response.headers)
    if address := headers.get("location"):
        return HttpResponseRedirect(address, status=status, headers=headers)
    return HttpResponse(response.body, status=status, headers=headers)
