"""A loopback TCP proxy, to put distance, silence or a failover between a runner and PostgreSQL."""

import socket
import sys
import threading
import time
from contextlib import suppress


class Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.is_silent = False
        """It stays open, and passes nothing on."""

    def close(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


class Proxy:
    def __init__(self, to, delay=0.0):
        self.to, self.delay = to, delay
        self.silence_at = None
        """The next link that carries these bytes to the server falls silent."""
        self._links = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, direct):
        return direct.replace(f":{self.to}/", f":{self.port}/")

    def silence(self):
        """Every open connection. New ones work."""
        for link in self._links.copy():
            link.is_silent = True

    def drop_silent(self):
        """So that the server does not run out of connections."""
        for link in [each for each in self._links.copy() if each.is_silent]:
            self._links.remove(link)
            link.close()

    def move_to(self, port):
        """As a failover does: the old connections break, and the address leads elsewhere."""
        self.to = port
        while self._links:
            self._links.pop().close()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.move_to(None)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client):
        try:
            link = Link(client, socket.create_connection(("127.0.0.1", self.to)))
        except OSError:
            client.close()
            return
        self._links.append(link)
        for ends in ((link.client, link.server), (link.server, link.client)):
            with suppress(OSError):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_on, args=(link, *ends), daemon=True).start()

    def _pass_on(self, link, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if source is link.client:
                    if (marker := self.silence_at) and marker in data:
                        self.silence_at, link.is_silent = None, True
                    if self.delay:
                        time.sleep(self.delay)
                if not link.is_silent:
                    sink.sendall(data)
        if not link.is_silent:
            link.close()


if __name__ == "__main__":
    print(Proxy(int(sys.argv[1]), float(sys.argv[2])).port, flush=True)
    sys.stdin.read()
