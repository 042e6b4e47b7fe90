"""The read job: raw logs in, one bundle of transcripts out. It needs no sandbox, since nothing is run."""

from farm.records.archive import Archive
from farm.records.review import ReadOrder, SealedTranscripts
from farm.transcripts.batches import seal
from farm.worker import Worker


def read(order: ReadOrder, worker: Worker) -> SealedTranscripts:
    return SealedTranscripts(
        bundle=worker.blobs.put(seal(order.sources, Archive(worker.blobs.get(order.raw)), order.raw))
    )
