"""Filling in the dashboard's confirmations, and failing the database under them."""

import re
from contextlib import contextmanager
from html import unescape
from itertools import count

from duetime.errors import StoreUnavailable


def form_on(page, **answers):
    """What its form sends, with these answers."""
    fields = re.findall(r'<input (?:type="hidden" )?name="(\w+)" value="([^"]*)"', page.text)
    return {name: unescape(value) for name, value in fields} | answers


def fail_transaction(monkeypatch, app, number, *, after_commit):
    """The connection breaks once: before that transaction begins, or as its commit is answered."""
    store, numbers = app._context.store, count(1)
    real = store.transaction

    @contextmanager
    def transaction(*arguments, **options):
        fails = next(numbers) == number
        if after_commit or not fails:
            with real(*arguments, **options) as tx:
                yield tx
        if fails:
            raise StoreUnavailable("the server closed the connection unexpectedly")

    monkeypatch.setattr(store, "transaction", transaction)
