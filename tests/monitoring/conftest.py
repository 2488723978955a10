from contextlib import closing

import pytest

from tests.support.inboxes import Mailbox, Webhook


@pytest.fixture
def hook():
    with closing(Webhook()) as hook:
        yield hook


@pytest.fixture
def mailbox():
    with closing(Mailbox()) as mailbox:
        yield mailbox
