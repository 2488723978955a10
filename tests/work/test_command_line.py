from random import Random

import pytest

from duetime.work.command_line import hide_secrets


@pytest.mark.parametrize(
    "line",
    [
        "cd /var/www && php artisan schedule:run >> /dev/null 2>&1",
        "find /tmp -type f -name '*.log' -mtime +7 -delete",
        "test -x /usr/sbin/anacron || ( cd / && run-parts --report /etc/cron.daily )",
        "mkdir -p /b && pg_dump shop | gzip > /b/shop-$(date +%F).sql.gz",
        "nice -n 19 python3 manage.py clearsessions --format json",
        'echo "disk is full" >&2; ls | wc -l',
        "rsync -avz /data/ bob@backup:/srv/data",
        "curl -fsS https://example.com/v1/sync",
    ],
)
def test_an_ordinary_line_is_shown_whole(line):
    assert hide_secrets(line) == line


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("PGPASSWORD=fish pg_dump shop", "PGPASSWORD=*** pg_dump shop"),
        ("A=$(echo fish) B='a fish' run", "A=*** B=*** run"),
        ("psql postgres://me:a@fish@db:5432/shop", "psql postgres://***@db:5432/shop"),
        ("psql 'postgres://me:a fish;@db/shop'", "psql 'postgres://***@db/shop'"),
        ("curl 'https://x.io/a?b=fish&c=fish'", "curl 'https://x.io/a?***'"),
        ("curl https://x.io/hook/T0fish", "curl https://x.io/hook/***"),
        ("apprise tgram://fish/chat", "apprise tgram://***"),
        ("curl -H 'Authorization: Bearer fish' -u bob:fish", "curl -H *** -u ***"),
        ("http x.io 'Authorization: Basic fish'", "http x.io '***'"),
        ("mysql -pfish; mysql -p /fish", "mysql -p***; mysql -p ***"),
        ("sync --password fish --api-key=fish # fish", "sync --password *** --api-key=***"),
        ("echo fish | login; login <<< fish", "echo *** | login; login <<< ***"),
        ("sh -c 'redis-cli -a fish save'", "sh -c 'redis-cli -a *** save'"),
        ("psql \"ALTER USER a PASSWORD 'fish'\"", 'psql "ALTER USER a PASSWORD ***"'),
        ("deploy ghp_a1B2c3D4 hunter2 'hunter2 a'", "deploy *** *** '*** a'"),
        ("sqlplus scott/fish@db", "sqlplus ***"),
    ],
)
def test_what_might_be_a_secret_is_hidden(line, shown):
    assert hide_secrets(line) == shown


def test_any_text_gives_a_short_line():
    random, bits = Random(1), [*"'\"`\\ ();|#=@-", "$(", "://", "echo", "key", "a"]
    for _ in range(300):
        line = "".join(random.choices(bits, k=random.choice([5, 40, 900])))
        assert len(hide_secrets(line)) <= 300
