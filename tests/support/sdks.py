"""The vendors' own SDK types, and a check of JSON against them. They are slow to import, so that waits until needed."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from types import SimpleNamespace, UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


@cache
def sdks():
    return SimpleNamespace(
        anthropic=import_module("anthropic.types"),
        chat=import_module("openai.types.chat"),
        responses=import_module("openai.types.responses"),
        gemini=import_module("google.genai.types"),
    )


def mismatches(value, kind, place="body"):
    """Where a value is not of an SDK's request type. Pydantic would skip unknown keys and list items."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return mismatches(value, arguments[0], place)
    if origin in (Union, UnionType):
        return min((mismatches(value, choice, place) for choice in arguments), key=len)
    if origin is Literal:
        return [] if value in arguments else [f"{place} is not one of {arguments}"]
    if is_typeddict(kind):
        return _field_mismatches(value, kind, place)
    if not isinstance(origin, type):
        raise TypeError(f"{place} has a type that this check does not know: {kind}")
    if issubclass(origin, Mapping):
        return [] if isinstance(value, dict) else [f"{place} is not an object"]
    if issubclass(origin, Iterable) and origin is not str:
        if not isinstance(value, list):
            return [f"{place} is not a list"]
        return [found for at, item in enumerate(value) for found in mismatches(item, arguments[0], f"{place}[{at}]")]
    return [] if isinstance(value, int | float if origin is float else origin) else [f"{place} is not {kind}"]


def _field_mismatches(value, kind, place):
    if not isinstance(value, dict):
        return [f"{place} is not an object"]
    fields = _fields(kind)
    found = [f"{place}.{name} is unknown" for name in value if name not in fields]
    for name, field in fields.items():
        if name in value:
            found += mismatches(value[name], field, f"{place}.{name}")
        elif get_origin(field) is Required:
            found.append(f"{place}.{name} is missing")
    return found


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)
