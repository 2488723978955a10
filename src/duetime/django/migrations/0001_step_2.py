from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    operations = (
        migrations.CreateModel(
            "Dashboard",
            [("id", models.IntegerField(primary_key=True, serialize=False))],
            {
                "managed": False,
                "default_permissions": ("view", "change"),
                "verbose_name_plural": "dashboard",
                "base_manager_name": "objects",
            },
        ),
    )
