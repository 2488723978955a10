"""The dashboard, for `path("scheduler/", include("duetime.django.urls"))`."""

from django.urls import path

from duetime.errors import needs_extra

with needs_extra("django", "The dashboard"):
    from duetime.django import views
    from duetime.web.visit import PATHS, STATIC

app_name = "duetime"

# No pattern catches everything, so the project's other addresses may share the prefix.
urlpatterns = [
    path("", views.page, name="dashboard"),
    *(path(each, views.page, {"path": each}) for each in PATHS if each),
    *(path(each, views.static, {"path": each}) for each in STATIC),
]
