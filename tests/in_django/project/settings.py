"""A test gives its own settings as JSON in SETTINGS."""

import json
import os
import sys

SECRET_KEY = "not secret"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "duetime.django", "shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
TIME_ZONE = "UTC"
globals().update(json.loads(os.environ["SETTINGS"]))

if os.environ.get("PSYCOPG2"):
    # Django prefers psycopg 3, so that is hidden until Django has chosen.
    sys.modules["psycopg"] = None
    import django.db.backends.postgresql.base  # noqa: F401

    del sys.modules["psycopg"]
