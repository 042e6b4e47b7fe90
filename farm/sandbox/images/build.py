"""Docker images, built on first use and named by what went into them."""

import io
import json
import logging
import tarfile
from collections.abc import Mapping
from importlib import resources

from docker.errors import NotFound

from farm.errors import BuildError, NoVerdictError
from farm.records.archive import File
from farm.records.base import digest_of
from farm.sandbox.docker import engine
from farm.sandbox.folder import exclusive
from farm.text import one_line

log = logging.getLogger(__name__)


def identity_of(image: str) -> str | None:
    with engine() as client:
        try:
            return str(client.inspect_image(image)["Id"])
        except NotFound:
            return None


def pulled(image: str) -> str:
    """The image's id."""
    if (identity := identity_of(image)) is None:
        log.info("Pulling %s.", image)
        with engine() as client:
            client.pull(image)
    if (identity := identity or identity_of(image)) is None:
        raise NoVerdictError(f"The image {image} could not be pulled.", "Check its name, or build it.")
    return identity


def _tag(name: str, context: Mapping[str, File], dockerfile: str, arguments: dict[str, str]) -> str:
    inputs = [dockerfile, arguments, {path: digest_of(file.data) for path, file in context.items()}]
    return f"skillfarm/{name}:{digest_of(json.dumps(inputs, sort_keys=True))[:16]}"


def built(name: str, context: Mapping[str, File], dockerfile: str, arguments: dict[str, str]) -> str:
    """The id of the image, which is built unless the same inputs have been built before."""
    tag = _tag(name, context, dockerfile, arguments)
    if identity := identity_of(tag):
        return identity
    with exclusive(tag):
        if identity_of(tag) is None:
            log.info("Building %s. This happens once.", tag)
            _build(tag, context, dockerfile, arguments)
    return pulled(tag)


def _build(tag: str, context: Mapping[str, File], dockerfile: str, arguments: dict[str, str]) -> None:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, file in context.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(file.data), 0o755 if file.executable or path.endswith("/") else 0o644
            entry.type = tarfile.DIRTYPE if path.endswith("/") else tarfile.REGTYPE
            archive.addfile(entry, io.BytesIO(file.data))
    packed.seek(0)
    printed = ""
    with engine() as client:
        for event in client.build(
            fileobj=packed,
            custom_context=True,
            dockerfile=dockerfile,
            tag=tag,
            buildargs=arguments,
            forcerm=True,
            decode=True,
            timeout=3600,
        ):
            printed = (printed + event.get("stream", ""))[-300:]
            if "error" in event:
                reason = f"Building {tag} failed: {one_line(event['error'])} ({one_line(printed, 300)})"
                raise BuildError(reason, "Check the network, or name a ready image with --image.")


def _recipe(kind: str) -> dict[str, File]:
    return {"Dockerfile": File(resources.files(__package__).joinpath(f"{kind}.Dockerfile").read_bytes())}


def default_image(base: str) -> str:
    return built("sandbox", _recipe("sandbox"), "Dockerfile", {"BASE": base})


def default_image_if_built(base: str) -> str | None:
    return identity_of(_tag("sandbox", _recipe("sandbox"), "Dockerfile", {"BASE": base}))


def with_agent(base: str, node: str, package: str, program: str) -> str:
    """`base` plus an agent CLI from npm. It is built here because the CLIs may not be redistributed."""
    return built(
        program, _recipe("agent"), "Dockerfile", {"BASE": base, "NODE": node, "PACKAGE": package, "PROGRAM": program}
    )
