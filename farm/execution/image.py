"""The image for an order: the operator's, the contract's or ours, with the agent added where it is needed."""

import posixpath

from farm.execution.runtimes.adapters import ADAPTERS
from farm.records.archive import Archive
from farm.records.order import Order
from farm.sandbox.choice import base_image, image_once_per_run
from farm.worker import Worker


def image_for(order: Order, worker: Worker) -> str:
    needs = (order.runtime, order.needs.image, order.build_context)
    return image_once_per_run(worker.run, needs, lambda: _resolve(order, worker))


def _resolve(order: Order, worker: Worker) -> str:
    from farm.sandbox.images.build import built, pulled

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
    return adapter.cli.added_to(image, settings)
