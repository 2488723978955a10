from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("ops/scheduler/", include("duetime.django.urls")),
    path("admin/", admin.site.urls),
]
