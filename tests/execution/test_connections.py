"""Checkpoints say which connections were made and which failed, so that nobody need read error messages."""

import socket

import pytest

from execution.kit import ADD_UP, ONCE, by, everywhere, isolated, scripted, stored, traffic


def python(code):
    return f'python3 -c "import os, socket, urllib.request; {code}"'


OWN_SERVER = python("s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())")
CLOSED_PORT = python("s = socket.socket(); s.bind(('127.0.0.1', 0)); socket.create_connection(s.getsockname())")


@pytest.fixture
def dead_place():
    """A port outside the sandbox that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@isolated
def test_an_attempt_that_fails_inside_the_sandbox_is_charged_to_its_step(sandbox, project):
    attempts = [
        CLOSED_PORT,
        "curl -s http://localhost:9",
        python("urllib.request.urlopen('http://127.0.0.1:9')"),
        python("socket.create_connection(('192.0.2.1', 80))"),
        python("socket.create_connection(('2001:db8::1', 80))"),
        python("socket.getaddrinfo('service.invalid', 80)"),
    ]
    commands = [command for attempt in attempts for command in (attempt, "touch quiet")]
    project.skill("caller", cases=[scripted("call", *commands)])

    found = traffic(project, project.run(*ONCE).trial)

    assert list(found) == [(2,), (4,), (6,), (8,), (10,), (12,)]
    assert all(list(facts) == ["failed_connections"] for facts in found.values())
    assert found[2,] == {"failed_connections": 1}


@isolated
def test_a_server_in_the_sandbox_counts_and_the_gateway_itself_does_not(sandbox, project):
    port = "int(os.environ['http_proxy'].rpartition(':')[2])"
    knock = python(f"[socket.create_connection(('127.0.0.1', {port})) for _ in range(40)]")
    project.skill("caller", cases=[scripted("call", knock, OWN_SERVER, knock)])

    assert traffic(project, project.run(*ONCE).trial) == {(3,): {"connections": 1}}


@everywhere
def test_the_gateway_tells_reached_unreachable_and_refused_hosts_apart(sandbox, project, site, dead_place):
    fetch = f"curl -s {site.url} {site.url}"
    cases = [
        scripted("both", fetch, f"curl -s {dead_place} {dead_place}", network=[site.place, dead_place]),
        scripted("unasked", f"curl -s --proxytunnel {dead_place}", network=[site.place]),
    ]
    project.skill("caller", cases=cases)
    project.configure(allow={"private_hosts": [site.place, dead_place]})

    trials = by("case", project.run(*ONCE))

    assert traffic(project, trials["both"]) == {(2,): {"connections": 2}, (3,): {"unreachable": [dead_place]}}
    assert traffic(project, trials["unasked"]) == {(2,): {"refused": [dead_place]}}


def test_the_host_sandbox_does_not_report_the_machines_connections(project):
    project.configure(run={"sandbox": "host"})
    project.skill("caller", cases=[scripted("call", CLOSED_PORT, OWN_SERVER)])

    assert traffic(project, project.run(*ONCE).trial) == {}


def test_a_secret_in_an_unreachable_hosts_name_is_redacted(project, dead_place):
    case = scripted("call", 'curl -s "$SHOP_HOST"', network=["127.0.0.1"], credentials=["SHOP_HOST"])
    project.skill("caller", cases=[case])
    project.configure(allow={"private_hosts": ["127.0.0.1"], "credentials": ["SHOP_HOST"]})
    project.env["SHOP_HOST"] = dead_place

    assert traffic(project, project.run(*ONCE).trial) == {(2,): {"unreachable": ["[redacted]"]}}
    assert dead_place.encode() not in stored(project)


@isolated
def test_the_builtin_agent_adds_no_connection_of_its_own(sandbox, project, model):
    project.adder()
    project.use_model(model)
    model.script("Add up adder.", "adder", CLOSED_PORT, ADD_UP)

    assert traffic(project, project.run(*ONCE).trial) == {(3,): {"failed_connections": 1}}
