"""Outputs that are not plain text."""

import posixpath

DOCUMENT_SUFFIXES = (".docx", ".xlsx", ".xlsm", ".pptx", ".pdf")
_IMAGE_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def is_document(path: str) -> bool:
    return path.lower().endswith(DOCUMENT_SUFFIXES)


def image_type(path: str) -> str | None:
    kind = _IMAGE_TYPES.get(posixpath.splitext(path)[1].lower())
    return kind and f"image/{kind}"
