"""A real mail server and a real webhook, on loopback."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.servers import free_port

SECRET = "s3cret-token"


class Mailbox:
    def __init__(self):
        self.mails = []
        """Pairs of the recipients and the message."""
        self._server = Controller(self, hostname="127.0.0.1", port=free_port())
        self._server.start()
        self.url = (
            f"mailto://127.0.0.1:{self._server.port}?from=cron@example.com&to=ops@example.com"
        )

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802 (aiosmtpd's name)
        message = message_from_bytes(envelope.content, policy=policy.default)
        self.mails.append((envelope.rcpt_tos, message))
        return "250 OK"

    def close(self):
        self._server.stop()


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.status, self.requests = [], 200, 0
        self.is_answering = threading.Event()
        self.is_answering.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def titles(self):
        return [message["title"].removeprefix("[duetime] ") for message in self.messages]

    def handle_error(self, request, client_address):
        """A sender may have given up waiting."""

    def close(self):
        self.is_answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests += 1
        self.server.is_answering.wait(60)
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass
