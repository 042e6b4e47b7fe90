"""Runs inside the sandbox: starts commands, and relays loopback connections to the gateway.

Standard input and output are its only channel. A frame is a kind (1 byte), a connection (4), a length (4) and a body.
It starts once per trial, under any Python 3, so it imports only what is built in.
"""

import _socket
import _thread
import os
import resource
import select
import sys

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


def run(request: bytes) -> None:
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


def listen(server: _socket.socket) -> None:
    number = 0
    while True:
        number += 1
        connections[number] = _socket.socket(fileno=server._accept()[0])  # type: ignore[attr-defined]
        connections[number].setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        send(b"N", number)
        _thread.start_new_thread(relay, (number,))


def relay(number: int) -> None:
    piece = b"."
    while piece:
        try:
            piece = connections[number].recv(1 << 16)
        except (OSError, KeyError):
            piece = b""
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
    server = _socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen(64)
    _thread.start_new_thread(listen, (server,))
    send(b"H", server.getsockname()[1])
    read = sys.stdin.buffer.read
    for header in iter(lambda: read(9), b""):
        body = read(int.from_bytes(header[5:], "big"))
        if header[:1] == b"R":
            _thread.start_new_thread(run, (body,))
        else:
            deliver(int.from_bytes(header[1:5], "big"), body)
    # The executor is done, or dead. Either way nothing may stay behind.
    if os.getpgrp() == os.getpid():
        os.killpg(0, 9)
    os._exit(0)


if __name__ == "__main__":
    main()
