"""Visiting the dashboard as a browser on the same machine would."""

import re
from html import unescape

from starlette.testclient import TestClient

from duetime.web import dashboard

HERE = "http://localhost:8420"
LISTS = ("/", "/dead-letters", "/timers", "/runners", "/ledger")


def visit(app, **options):
    return client_of(dashboard(app, **options))


def client_of(asgi, address="127.0.0.1"):
    return TestClient(asgi, base_url=HERE, headers={"origin": HERE}, client=(address, 50_000))


def words(response):
    """The text of the page's main part."""
    main = response.text.partition("<main")[2].partition(">")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", main)).split())


def links(response):
    found = re.findall(r'(?:href|src)="([^"#][^"]*)"', response.text)
    return {str(response.url.join(unescape(each))).partition("#")[0] for each in found}


def crawl(client, start):
    """Every page that links lead to, by address."""
    pages, waiting = {}, {start}
    while waiting:
        address = waiting.pop()
        pages[address] = client.get(address)
        waiting |= links(pages[address]) - pages.keys()
    return pages
