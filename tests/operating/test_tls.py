"""Redis over TLS, as docs/operating.md sets it up."""

import subprocess

import pytest

from support.services import Farm, Redis, free_port, require_program


@pytest.mark.slow
def test_a_farm_runs_over_tls_and_checks_the_certificate(project, tmp_path):
    key, certificate, port = tmp_path / "redis.key", tmp_path / "redis.crt", free_port()
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "1",
        "-subj",
        "/CN=farm",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([require_program("openssl"), *request, "-keyout", key, "-out", certificate], capture_output=True)
    tls = {"port": port, "cert-file": certificate, "key-file": key, "auth-clients": "no"}
    server = Redis(tmp_path / "redis", *(word for name, value in tls.items() for word in (f"--tls-{name}", str(value))))
    untrusted = f"rediss://127.0.0.1:{port}/0"
    farm = Farm(
        project, server, dict.fromkeys(("dispatcher", "executor", "grader"), f"{untrusted}?ssl_ca_certs={certificate}")
    )
    project.adder()
    try:
        farm.start("executor", "grader")
        trusting, refusing = project.run("--broker", farm.url), project.run("--broker", untrusted)
    finally:
        farm.stop()

    assert (trusting.trial["status"], refusing.code) == ("pass", 3)
    assert "certificate verify failed" in refusing.err
