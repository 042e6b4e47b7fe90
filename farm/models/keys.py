"""From a model's name to its settings and key, on the machine that will call it."""

import os
import re

from farm.errors import ModelError
from farm.settings import ModelSettings, Settings

_VENDOR_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
_PLAIN_WORDS = re.compile(r"[a-z]+(?:[-_ ][a-z]+)*|[A-Z]+(?:[-_ ][A-Z]+)*|[A-Z][a-z]+")
_LONGEST_WORD, _LONGEST_THROW_AWAY_KEY = 11, 19


def key_variable(model: ModelSettings) -> str | None:
    """A vendor's key is never sent to another address unless the settings name it."""
    if model.api_key_env or model.base_url:
        return model.api_key_env
    return "CLAUDE_CODE_OAUTH_TOKEN" if model.subscription else _VENDOR_VARIABLES.get(model.api)


def resolve_model(settings: Settings, name: str, *, needs_key: bool = True) -> ModelSettings:
    model = settings.find_model(name)
    if model is None:
        raise ModelError(f'No model is named "{name}" where this job ran.', f"Add [models.{name}] to farm.toml there.")
    variable = key_variable(model) if needs_key else None
    key = os.environ.get(variable, "").strip() if variable else None
    if key == "":
        raise ModelError(f"{variable} is not set, and {name} needs it.", f"Export {variable}.")
    if key and not (key.isascii() and key.isprintable()):
        raise ModelError(f"{variable} holds characters that no key has.", "Copy the key again.")
    return model


def model_keys(settings: Settings) -> dict[str, str]:
    """Every model key that this machine holds and that is a secret, by variable."""
    variables = {*_VENDOR_VARIABLES.values(), *filter(None, map(key_variable, settings.models.values()))}
    keys = {variable: os.environ.get(variable, "").strip() for variable in variables}
    return {variable: key for variable, key in keys.items() if key and not _is_throw_away(key)}


def _is_throw_away(key: str) -> bool:
    """A few plain words, such as `ollama` or `not-needed`, for a server that checks no key. Honest text has them."""
    if len(key) > _LONGEST_THROW_AWAY_KEY or not _PLAIN_WORDS.fullmatch(key):
        return False
    return all(len(word) <= _LONGEST_WORD for word in re.split("[-_ ]", key))
