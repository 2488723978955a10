"""A real browser, and a real server for it to visit."""

import shutil
import socket
import threading
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import sync_playwright

from tests.support.servers import NotInstalled

_STAY_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        raise NotInstalled("chromium is not on PATH. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_STAY_OFFLINE)
        yield browser
        browser.close()


@contextmanager
def serving(asgi):
    """Yields its address."""
    server = uvicorn.Server(uvicorn.Config(asgi, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
