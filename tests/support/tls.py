"""A loopback proxy that adds TLS and a prefix, as one in front of `duetime web` would."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def adding_tls(to, prefix, name, folder):
    """Yields its port. It passes on the headers unchanged, Host among them."""

    class Forwarder(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(HTTPConnection("127.0.0.1", to)) as behind:
                behind.request(self.command, self.path.removeprefix(prefix), body, self.headers)
                answer = behind.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                return self.wfile.write(answer.read())

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        # A browser opens spare connections, and a handshake that waits must not block the others.
        server.socket = _self_signed(name, folder).wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _self_signed(name, folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = f"openssl req -x509 -nodes -days 1 -subj /CN={name} -newkey ec"
    options = ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
