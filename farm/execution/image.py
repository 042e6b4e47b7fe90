"""The image for an order: the operator's, the contract's or ours, with the agent added where it is needed."""

import posixpath

from farm.errors import BuildError, NoVerdictError
from farm.execution.runtimes.adapters import ADAPTERS
from farm.records.archive import Archive
from farm.records.order import Order
from farm.sandbox.choice import base_image
from farm.worker import Worker

# By run, so that a long-lived worker notices a tag that has moved.
_resolved: dict[tuple[object, ...], str | NoVerdictError] = {}


def image_for(order: Order, worker: Worker) -> str:
    key = (worker.run, order.runtime, order.needs.image, order.build_context)
    if key not in _resolved:
        try:
            _resolved[key] = _resolve(order, worker)
        except BuildError as failure:  # It would fail again, as slowly, for each case.
            _resolved[key] = failure
    if isinstance(image := _resolved[key], NoVerdictError):
        raise image
    return image


def _resolve(order: Order, worker: Worker) -> str:
    from farm.sandbox.images.build import built, pulled, with_agent

    settings = worker.settings
    if order.needs.dockerfile and order.build_context:
        image = built(
            "contract", Archive(worker.blobs.get(order.build_context)), posixpath.basename(order.needs.dockerfile), {}
        )
    else:
        image = pulled(order.needs.image) if order.needs.image else base_image(settings)
    adapter = ADAPTERS.get(order.runtime)
    operators_own = settings.run.image and order.needs.image in (None, settings.run.image) and not order.build_context
    if adapter is None or operators_own:
        return image
    version = next((v for runtime, v in settings.versions.items() if runtime == order.runtime), adapter.version)
    return with_agent(image, settings.run.node_image, f"{adapter.package}@{version}", adapter.program)
