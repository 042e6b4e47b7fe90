"""Judges that keep their connection alive and never finish."""

import socketserver
import threading
from contextlib import suppress

import pytest

CHUNKED = b"content-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"
# What is sent at once, and what is then sent again and again.
DRIPS = {
    "body": (b"HTTP/1.1 200 OK\r\n" + CHUNKED, b"1\r\n \r\n"),
    "error": (b"HTTP/1.1 500 Error\r\n" + CHUNKED, b"1\r\n \r\n"),
    "headers": (b"HTTP/1.1 200 OK\r\n", b"x-wait: 1\r\n"),
    "interim replies": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
}


@pytest.fixture(params=DRIPS)
def dripping(request):
    start, drop = DRIPS[request.param]
    over = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.request.recv(1 << 20)
                self.request.sendall(start)
                while not over.wait(0.05):
                    self.request.sendall(drop)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/v1"
        over.set()
        server.shutdown()


def test_a_judge_that_never_finishes_gives_no_verdict(project, dripping):
    judge = {"api": "openai", "model": "slow", "base_url": dripping, "timeout_s": 1}
    project.configure(models={"slow": judge}, judge={"chain": ["slow"]})
    project.adder(case={"assertions": ["It gives the sum."]})

    done = project.run()

    assert (done.code, done.trial["status"]) == (3, "ungraded")
    assert "no whole reply in 1 s" in done.trial["reason"]
