"""A company's proxy, with a login. It leads only to loopback."""

import select
import socket
import threading
from base64 import b64encode
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

HOST, PASSWORD = "files.test", "pa55/w0rd"
LOGIN = f"Proxy-Authorization: Basic {b64encode(f'me:{PASSWORD}'.encode()).decode()}"


class Proxy(ThreadingTCPServer):
    """Tunnels to the port that is asked for, on loopback. It answers plain requests itself, as long as they come."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Client)
        self.url = f"http://me:pa55%2Fw0rd@127.0.0.1:{self.server_address[1]}"
        self.requests, self.status = [], 200
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Client(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError):
            while head := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
                method, target, _ = head[0].split()
                self.server.requests.append(f"{method} {target}")
                status = self.server.status if LOGIN in head else 407
                if method == "CONNECT" and status == 200:
                    return self.tunnel(int(target.rpartition(":")[2]))
                self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 8\r\n\r\nproxied\n" % status)
                self.connection.shutdown(socket.SHUT_WR)
        return None

    def tunnel(self, port):
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while piece := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(piece)
