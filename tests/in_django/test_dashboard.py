"""The dashboard in a project with the admin. The cases are in project/dashboard_cases.py."""

import pytest

pytestmark = pytest.mark.slow

CONTRIB = ("admin", "auth", "contenttypes", "messages", "sessions")
SETTINGS = {
    "INSTALLED_APPS": [*(f"django.contrib.{each}" for each in CONTRIB), "duetime.django", "shop"],
    "MIDDLEWARE": [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    "TEMPLATES": [
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
    "ROOT_URLCONF": "dashboard_urls",
    "STATIC_URL": "static/",
}


def test_with_djangos_test_client(project):
    project.settings |= SETTINGS
    project.database["ATOMIC_REQUESTS"] = True
    assert "OK" in project.manage("test dashboard_cases")
