"""Takes secrets out of text and files, also where they were encoded on the way."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus

_SHORTEST = 6  # Shorter values occur by chance, and removing them would change results.
_MARK = b"[redacted]"
# Keys that nobody told us about, known by their issuer's prefix.
_KNOWN_SHAPES = re.compile(
    r"\b(?:sk-(?:ant-|proj-)?[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|gl[a-z]{2,5}-[\w.-]{20,}|hf_\w{30,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|xox[a-z]-[\w-]{10,}|nvapi-[\w-]{30,})|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)


def _encodings(secret: str) -> set[bytes]:
    raw = secret.encode(errors="surrogateescape")
    forms = {raw, raw[::-1], raw.hex().encode(), raw.hex().upper().encode(), base64.b32encode(raw[: len(raw) // 5 * 5])}
    forms |= {form.encode() for form in (quote(raw), quote(raw, safe=""), quote_plus(raw), json.dumps(secret)[1:-1])}
    for offset in range(3):  # Inside a longer text, base64 depends on where the secret starts.
        whole_groups = raw[offset : offset + (len(raw) - offset) // 3 * 3]
        forms |= {base64.b64encode(whole_groups), base64.urlsafe_b64encode(whole_groups)}
    forms |= {base64.b64encode(raw + end) for end in (b"", b"\n")}
    return {form for form in forms if len(form) >= _SHORTEST}


class Redactor:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        values = [value.strip() for value in secrets.values() if len(value.strip()) >= _SHORTEST]
        self._forms = sorted({form for value in values for form in _encodings(value)}, key=len, reverse=True)

    def data(self, data: bytes) -> bytes:
        if not self._forms:
            return data
        unwrapped = data.translate(None, b"\r\n")  # base64 and hex dumps break their lines.
        for form in self._forms:
            if form in unwrapped or form in data:
                data = re.sub(rb"(?:\r?\n)?".join(re.escape(bytes([byte])) for byte in form), _MARK, data)
        return data

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode(errors="replace") if self._forms else text

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def without_known_keys(text: str) -> str:
    return _KNOWN_SHAPES.sub(_MARK.decode(), text)
