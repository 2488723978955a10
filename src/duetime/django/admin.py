"""A link to the dashboard on the admin's index."""

from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponseRedirect
from django.urls import NoReverseMatch, URLPattern, path, reverse

from duetime.django.models import Dashboard


@admin.register(Dashboard)
class DashboardLink(admin.ModelAdmin):  # type: ignore[type-arg]  # It is generic only in the stubs.
    def get_urls(self) -> list[URLPattern]:
        """The index links to each model's list. There are no rows, so no other view is needed."""
        view = self.admin_site.admin_view(self._follow)
        return [path("", view, name="duetime_dashboard_changelist")]

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": _address() is not None and self.has_view_permission(request)}

    def _follow(self, request: HttpRequest) -> HttpResponseRedirect:
        if address := _address():
            return HttpResponseRedirect(address)
        raise Http404('Add path("scheduler/", include("duetime.django.urls")) to urlpatterns.')


def _address() -> str | None:
    """None if the project has not included the dashboard's URLs."""
    try:
        return reverse("duetime:dashboard")
    except NoReverseMatch:
        return None
