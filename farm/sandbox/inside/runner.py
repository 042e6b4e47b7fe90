"""Runs inside the sandbox: starts commands, relays loopback connections to the gateway, and counts all others.

Standard input and output are its only channel. A frame is a kind (1 byte), a connection (4), a length (4) and a body.
It starts once per trial, under any Python 3, so it imports only what is built in.
"""

import _socket
import _thread
import os
import resource
import select
import sys

# The kernel's counters of failed attempts. A failed name lookup is a datagram that found no route or no listener.
FAILURES = (b"TcpAttemptFails", b"IpOutNoRoutes", b"Ip6OutNoRoutes", b"UdpNoPorts", b"Udp6NoPorts")

sending = _thread.allocate_lock()
connections: "dict[int, _socket.socket]" = {}


def send(kind: bytes, number: int = 0, body: bytes = b"") -> None:
    frame = kind + number.to_bytes(4, "big") + len(body).to_bytes(4, "big") + body
    with sending:
        while frame:
            frame = frame[os.write(1, frame) :]


def start(command: bytes, variables: "list[bytes]", output: int) -> int:
    environment = dict(os.environb)
    for variable in variables:
        name, _, value = variable.partition(b"=")
        environment[name] = value.replace(b"$PATH", os.environb.get(b"PATH", b"")) if name == b"PATH" else value
    shell = b"/bin/bash" if os.path.exists("/bin/bash") else b"/bin/sh"
    redirections = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_DUP2, output, 1),
        (os.POSIX_SPAWN_DUP2, output, 2),
    ]
    # Python ignores SIGPIPE (13) and SIGXFSZ (25); commands expect the defaults.
    return os.posix_spawn(shell, [shell, b"-c", command], environment, file_actions=redirections, setsigdef=(13, 25))


def wait_for(process: int, done: int) -> None:
    ended, status = os.wait()
    while ended != process:  # As process 1, the runner also reaps orphans.
        ended, status = os.wait()
    os.write(done, b"%d" % (os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)))
    os.close(done)


def run(request: bytes, network: "Network") -> None:
    command, *variables = request.split(b"\0")
    (output, output_end), (done, done_end) = os.pipe(), os.pipe()
    try:
        _thread.start_new_thread(wait_for, (start(command, variables, output_end), done_end))
    except (OSError, RuntimeError) as error:
        os.write(output_end, str(error).encode())
        os.write(done_end, b"126")
    os.close(output_end)
    # A background process may hold the pipe open, so the shell's exit ends the command, not the pipe's.
    while done not in select.select([output, done], [], [])[0] and forward(output):
        pass
    code = os.read(done, 16)
    if select.select([output], [], [], 0)[0]:
        forward(output)
    network.report()
    send(b"X", int(code))
    while os.read(output, 1 << 16):
        pass
    os.close(output)
    os.close(done)


def forward(output: int) -> bool:
    piece = os.read(output, 1 << 20)
    if piece:
        send(b"O", 0, piece)
    return bool(piece)


class Network:
    """Accepts the connections that are meant for the gateway, and reports how many others were made or failed."""

    def __init__(self) -> None:
        self.server = _socket.socket()
        self.server.bind(("127.0.0.1", 0))
        self.server.listen(64)
        self.server.setblocking(False)
        self.lock = _thread.allocate_lock()
        self.accepted = 0
        self.reported = {b"F": 0, b"C": 0}

    def listen(self) -> None:
        while True:
            select.select([self.server], [], [])
            with self.lock:
                self.accept()

    def accept(self) -> bool:
        """Start to relay one waiting connection. Returns whether there was one."""
        try:
            descriptor, _ = self.server._accept()  # type: ignore[attr-defined]
        except OSError:
            return False
        self.accepted += 1
        connection = _socket.socket(fileno=descriptor)
        connection.setblocking(True)
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        connections[self.accepted] = connection
        send(b"N", self.accepted)
        _thread.start_new_thread(relay, (self.accepted, self))
        return True

    def report(self) -> None:
        """Send how many attempts failed (F), and how many reached a server in the sandbox (C), since last time."""
        with self.lock:
            counters = kernel_counters()
            # The kernel counts a connection to the gateway even before we accept it.
            while self.accept():
                counters = kernel_counters()
            failed = sum(int(counters.get(name, 0)) for name in FAILURES)
            made = int(counters.get(b"TcpPassiveOpens", 0)) - self.accepted
            for kind, total in ((b"F", failed), (b"C", made)):
                if total > self.reported[kind]:
                    send(kind, min(total - self.reported[kind], 0xFFFFFFFF))
                    self.reported[kind] = total


def kernel_counters() -> "dict[bytes, bytes]":
    """The counters of this network namespace, under names such as TcpAttemptFails."""
    counters = {}
    rows = table("/proc/net/snmp")  # For each protocol, a row of names and a row of values.
    for at in range(1, len(rows), 2):
        protocol, *names = rows[at - 1]
        for column, name in enumerate(names, 1):
            counters[protocol.rstrip(b":") + name] = rows[at][column]
    for name, value in table("/proc/net/snmp6"):
        counters[name] = value
    return counters


def table(path: str) -> "list[list[bytes]]":
    """The words of each line; nothing where the system has no such file."""
    try:
        with open(path, "rb") as file:
            return [line.split() for line in file]
    except OSError:
        return []


def relay(number: int, network: Network) -> None:
    piece = b"."
    while piece:
        try:
            piece = connections[number].recv(1 << 16)
        except (OSError, KeyError):
            piece = b""
        if piece.startswith(b"POST "):  # A request to the model ends a step, so the step's counts go first.
            network.report()
        send(b"D", number, piece)  # An empty body is the end.


def deliver(number: int, body: bytes) -> None:
    try:
        if body:
            connections[number].sendall(body)
        else:
            connections.pop(number).shutdown(_socket.SHUT_RDWR)
    except (OSError, KeyError):
        return  # The client has gone.


def main() -> None:
    for limit in sys.argv[1:]:
        name, _, value = limit.partition("=")
        which = getattr(resource, name)
        hard = resource.getrlimit(which)[1]
        most = int(value) if hard == resource.RLIM_INFINITY else min(int(value), hard)
        resource.setrlimit(which, (most, most))
    network = Network()
    _thread.start_new_thread(network.listen, ())
    send(b"H", network.server.getsockname()[1])
    read = sys.stdin.buffer.read
    for header in iter(lambda: read(9), b""):
        body = read(int.from_bytes(header[5:], "big"))
        if header[:1] == b"R":
            _thread.start_new_thread(run, (body, network))
        else:
            deliver(int.from_bytes(header[1:5], "big"), body)
    # The executor is done, or dead. Either way nothing may stay behind.
    if os.getpgrp() == os.getpid():
        os.killpg(0, 9)
    os._exit(0)


if __name__ == "__main__":
    main()
