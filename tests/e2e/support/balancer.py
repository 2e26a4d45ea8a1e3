"""Stands in for a Service: each connection goes to the next of some ports on loopback."""

import contextlib
import itertools
import socket
import threading


class Balancer:
    def __init__(self, listener, ports):
        self._listener, self._ports = listener, itertools.cycle(ports)
        self._open = []
        threading.Thread(target=self._accept, daemon=True).start()

    def send_to(self, *ports):
        """As with a Service's endpoints, the connections that are open stay where they are."""
        self._ports = itertools.cycle(ports)

    def hang_up(self):
        """End the open connections and wait until the caller has seen it, so that its next call shakes hands anew."""
        while self._open:
            caller, reader = self._open.pop()
            with contextlib.suppress(OSError):
                caller.shutdown(socket.SHUT_WR)
            reader.join(10)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                with contextlib.suppress(ConnectionRefusedError):
                    replica = socket.create_connection(("127.0.0.1", next(self._ports)))
                    self._open.append((caller, _pump(caller, replica)))
                    _pump(replica, caller)


def _pump(source, sink):
    def copy():
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    return thread
