"""The agent CLIs that a sandbox can hold: where each comes from, and how it gets into an image."""

from dataclasses import dataclass

from farm.settings import ModelSettings, Settings

STAND_IN_KEY = "sandbox-has-no-key"


@dataclass(frozen=True)
class AgentCli:
    runtime: str
    program: str
    package: str
    version: str

    def added_to(self, image: str, settings: Settings, fresh_run: str | None = None) -> str:
        """The id of an image that is `image` plus this CLI, in the version that the settings ask for."""
        from farm.sandbox.images.build import with_agent

        chosen = {str(runtime): version for runtime, version in settings.versions.items()}
        version = chosen.get(self.runtime, self.version)
        return with_agent(image, settings.run.node_image, f"{self.package}@{version}", self.program, fresh_run)

    @property
    def how_to_install(self) -> str:
        return f"Use --sandbox docker without --image, or install {self.package} in the sandbox."


CLAUDE_CODE = AgentCli("claude-code", "claude", "@anthropic-ai/claude-code", "2.1.358")
CODEX = AgentCli("codex", "codex", "@openai/codex", "0.177.4")
GEMINI_CLI = AgentCli("gemini-cli", "gemini", "@google/gemini-cli", "0.72.0")
OPENCODE = AgentCli("opencode", "opencode", "opencode-ai", "1.19.5")


def claude_code_environment(model: ModelSettings, gateway_url: str) -> dict[str, str]:
    """The variables that make Claude Code call one model, through the gateway, and nothing else."""
    key_variable = "CLAUDE_CODE_OAUTH_TOKEN" if model.subscription else "ANTHROPIC_API_KEY"
    return {
        "ANTHROPIC_BASE_URL": gateway_url,
        key_variable: STAND_IN_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_SUBAGENT_MODEL": model.model,
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "IS_SANDBOX": "1",  # Without it, it does not start as root, which is the user under rootless Docker.
    } | {f"ANTHROPIC_DEFAULT_{size}_MODEL": model.model for size in ("HAIKU", "SONNET", "OPUS", "FABLE")}
