"""Channels that hang, refuse or take only so much, and runners that share one."""

import subprocess
import sys
import threading
from contextlib import closing

import pytest

from duetime import App
from duetime.engine.service import AGAIN
from duetime.engine.settings import Settings
from duetime.engine.threads import Threads
from duetime.monitoring.alerts.attach import alert
from duetime.monitoring.alerts.channel import Message, channels_for
from duetime.store.tables.alerts import Example, Incident, Trouble
from tests.support.fires import eventually
from tests.support.fleet import LEASE, Fleet

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture
def fleet(db):
    with closing(Fleet(db)) as fleet:
        yield fleet


def start(fleet, url):
    (app := App())._context.swap_store(fleet.store)
    runner = app._context.new_runner(Settings(lease=LEASE * 10**6), Threads())
    alert(runner, [url], with_health=False)
    runner.heartbeat.step()
    return runner


def fail(fleet, name, text="it broke"):
    with fleet.store.transaction() as tx:
        tx.alerts.note([Incident(name, Trouble.FAILED, 1, Example(text))])


def tell(runner):
    for service in runner.add_ons:
        assert any(service.step() != AGAIN for _ in range(10))


def test_a_channel_that_hangs_does_not_hold_up_the_exit(hook):
    hook.is_answering.clear()
    program = f"""
from duetime.monitoring.alerts import channel
channel.LONGEST_SEND = 300_000
print(channel.channels_for([{hook.url!r}])[0].send(channel.Message("title", "body")))"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=20)
    assert ended.stdout.startswith(b"there was no answer in")


def test_a_refused_address_does_not_make_the_others_get_the_mail_again(mailbox, caplog):
    [channel], message = channels_for([mailbox.url]), Message("title", "body")
    assert channel.send(message, ("gone@example.com", "a@example.com")) is None
    assert channel.send(message, ("gone@example.com",))
    assert [to for to, _ in mailbox.mails] == [["a@example.com"]]
    assert "recipient 1 of E-Mail (URL 1) missed an alert" in caplog.text


def test_a_long_message_is_cut_in_the_middle_to_fit_its_service(hook):
    [mattermost] = channels_for([hook.url.replace("json:", "mmost:")])
    assert mattermost.send(Message("title", f"first {'x' * 9_000} last")) is None
    text = hook.messages[0]["text"]
    assert (len(text) <= 4_000, "first" in text, text.endswith("last")) == (True, True, True)


@on_sqlite
def test_text_that_is_not_unicode_or_has_colours_is_sent_readable(fleet, hook):
    runner = start(fleet, hook.url)
    fail(fleet, "bill", "\x1b[31mno file \udc80")
    tell(runner)
    assert "    no file \\udc80" in hook.messages[0]["message"]


@on_sqlite
def test_a_channel_that_fails_on_and_off_keeps_its_rate(fleet, hook):
    runner = start(fleet, hook.url)
    for n in range(12):
        fail(fleet, f"job{n}")
        for hook.status in (500, 200):
            tell(runner)
            fleet.clock.advance(2)
    assert len(hook.titles) == 10


@on_sqlite
def test_a_clock_that_is_set_back_loses_no_alert(fleet, hook, monkeypatch):
    runner = start(fleet, hook.url)
    earlier = fleet.clock.time() - 60
    monkeypatch.setattr(fleet.clock, "time", lambda: earlier)
    fail(fleet, "bill")
    tell(runner)
    assert hook.titles == ["bill failed"]


def test_what_a_stopping_runner_is_sending_is_not_sent_by_another(fleet, hook):
    stopping, other = start(fleet, hook.url), start(fleet, hook.url)
    fail(fleet, "bill")
    hook.is_answering.clear()
    (stopper := threading.Thread(target=stopping.stop)).start()
    eventually(lambda: hook.requests)
    other.add_ons[-1].step()  # It would claim the message here, and send it next.
    hook.is_answering.set()
    stopper.join()
    tell(other)
    assert hook.titles == ["bill failed"]
