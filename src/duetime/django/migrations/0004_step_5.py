"""It changes no model. It tells `migrate --check` that duetime's own tables have a step to take."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("duetime", "0003_step_4"),)
