"""What about an executor can affect a trial. With the order, it is the key under which a bundle is reused."""

import json
import os
from contextlib import suppress

from farm import __version__
from farm.records.base import Record, digest_of
from farm.records.order import Order
from farm.sandbox.gateway.hosts import HostPolicy
from farm.settings import Allow, Limits, Settings

_SYSTEM_FOLDERS = ("/usr/bin", "/usr/local/bin", "/usr/lib/python3/dist-packages", "/var/lib/dpkg")


class Profile(Record):
    version: str = __version__
    sandbox: str
    system: str  # The image's id, or a stamp of this machine's programs.
    images: dict[str, str | None]
    limits: Limits
    allow: Allow
    models: dict[str, str]
    agents: dict[str, str]

    def bearing_on(self, order: Order) -> list[object]:
        needs, allow = order.needs, self.allow
        asked = {"timeout_s": needs.timeout_s, **dict(needs.resources)}
        return [
            self.version,
            self.sandbox,
            self.images.get(needs.image) if needs.image else self.system,
            self.limits.model_dump(),
            {name: min(value, getattr(allow, name)) for name, value in asked.items() if value},
            [name for name in needs.credentials if name in allow.credentials],
            HostPolicy(needs.network, allow).not_allowed(),
            (allow.hosts, allow.private_hosts) if needs.setup else allow.private_hosts if needs.network else None,
            self.models.get(order.model or ""),
            self.agents.get(order.runtime),
        ]


def profile_of(settings: Settings, images: set[str]) -> Profile:
    from farm.sandbox.choice import base_image, choose_sandbox

    sandbox, identities = choose_sandbox(settings).name, {}
    if sandbox == "docker":
        from farm.sandbox.images.build import identity_of

        system, identities = base_image(settings), {name: identity_of(name) for name in images}
    else:
        system = digest_of(json.dumps([_stamp(folder) for folder in _SYSTEM_FOLDERS]))
    shaping = {"api", "model", "base_url", "max_tokens"}
    return Profile(
        sandbox=sandbox,
        system=system,
        images=identities,
        limits=settings.limits,
        allow=settings.allow,
        models={name: digest_of(model.model_dump_json(include=shaping)) for name, model in settings.models.items()},
        agents={str(name): version for name, version in settings.versions.items()}
        | {"command": digest_of(settings.run.command or "")},
    )


def _stamp(folder: str) -> int | None:
    with suppress(OSError):
        return os.stat(folder).st_mtime_ns
    return None


def reuse_key(order: Order, repeat: int, profiles: list[Profile]) -> str | None:
    """None where the executors are unknown, or the order is about a recording."""
    if not profiles or order.record or order.replay:
        return None
    setups = sorted({json.dumps(profile.bearing_on(order)) for profile in profiles})
    return digest_of(json.dumps([order.model_dump_json(), repeat, setups]))
