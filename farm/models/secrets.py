"""Every secret that this machine's settings tell of."""

import os
from contextlib import suppress
from urllib.parse import parse_qs, unquote, urlsplit

from farm.models.keys import model_keys
from farm.settings import Settings

_OTHER_VARIABLES = ("CLAUDE_CODE_OAUTH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN")


def known_secrets(settings: Settings) -> dict[str, str]:
    """Model keys, allowed credentials, tokens, webhooks and the passwords in URLs, each under a name."""
    variables = [*settings.allow.credentials, settings.server.token_env, *_OTHER_VARIABLES]
    variables += [schedule.webhook_env for schedule in settings.schedules if schedule.webhook_env]
    found = model_keys(settings) | {name: os.environ.get(name, "") for name in variables}
    found["broker"] = _password_in(settings.broker or "")
    for name, model in settings.models.items():
        found[f"models.{name}"] = _password_in(model.base_url or "")
    return {name: value for name, value in found.items() if value}


def _password_in(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        return unquote(parts.password or "") or parse_qs(parts.query).get("password", [""])[0]
    return ""
