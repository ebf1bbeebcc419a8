"""The only reader of the environment."""

import io
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bot.text.characters import decode
from memory import InvalidInputError

QUOTING = "none"
COMMAND_ROLES = ("recall", "forget", "memory")  # the order of CASEKEEP_COMMANDS
LONGEST_INSTRUCTIONS = 100_000
_URL = r"^https?://\S+$"
_PROVIDER_PREFIXES = ("casekeep_provider", "anthropic_", "aws_", "cloud_ml_", "google_")


def _split(value: object) -> object:
    return tuple(re.findall(r"[^,;\s]+", value)) if isinstance(value, str) else value


def _api_url(value: str) -> str:
    """An address that credentials may be sent to."""
    url = urlsplit(value.strip())
    is_loopback = re.fullmatch(r"localhost|127(\.\d+){3}|::1", url.hostname or "")
    if not url.hostname or url.scheme not in (("http", "https") if is_loopback else ("https",)):
        raise ValueError("it must start with https://")
    if url.username or url.password:
        raise ValueError("it must not hold a user or a password")
    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"


def _helpdesk_url(value: str | None) -> str | None:
    """The address of the API, without the rest of a link that was copied from the browser."""
    if value is None:
        return None
    url = urlsplit(_api_url(value))
    gateway = re.match(r"/ex/jira/[\w-]+", url.path)  # where Atlassian's scoped tokens work
    return f"{url.scheme}://{url.netloc}{gateway[0] if gateway else ''}"


ApiUrl = Annotated[str, AfterValidator(_api_url)]
HelpdeskUrl = Annotated[str | None, AfterValidator(_helpdesk_url)]
Listed = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    """Each field is the lower-case name of its variable. The descriptions become the reference."""

    model_config = SettingsConfigDict(env_ignore_empty=True, extra="ignore", frozen=True)

    slack_bot_token: SecretStr | None = Field(
        None, description="The `xoxb-` token on your Slack app's Install App page"
    )
    slack_app_token: SecretStr | None = Field(
        None, description="For Socket Mode: an `xapp-` token from the app's Basic Information page"
    )
    slack_signing_secret: SecretStr | None = Field(
        None, description="For `run --http`: the secret on the app's Basic Information page"
    )
    slack_api_url: str = Field(
        "https://slack.com/api/", pattern=_URL, description="The URL of Slack's Web API"
    )
    casekeep_provider: Literal["anthropic", "bedrock", "vertex", "foundry"] = Field(
        "anthropic", description="Who serves Claude: `anthropic`, `bedrock`, `vertex` or `foundry`"
    )
    anthropic_api_key: SecretStr | None = Field(
        None, description="Your Anthropic key. Not needed on a cloud, or with `CASEKEEP_MODEL=none`"
    )
    anthropic_base_url: str = Field(
        "https://api.anthropic.com", pattern=_URL, description="The URL of the Messages API"
    )
    aws_region: str | None = Field(None, description="For Bedrock: a region, such as `us-east-1`")
    aws_default_region: str | None = Field(None, description="Used if `AWS_REGION` is not set")
    aws_bearer_token_bedrock: SecretStr | None = Field(
        None, description="A Bedrock API key. Unset: AWS's usual credentials"
    )
    aws_profile: str | None = Field(None, description="For Bedrock: a profile in AWS's own files")
    aws_access_key_id: SecretStr | None = Field(None, description="For Bedrock: an access key's id")
    aws_secret_access_key: SecretStr | None = Field(None, description="That access key's secret")
    aws_session_token: SecretStr | None = Field(None, description="For a temporary access key")
    anthropic_bedrock_base_url: str | None = Field(
        None, pattern=_URL, description="A private endpoint or a gateway for Bedrock"
    )
    cloud_ml_region: str | None = Field(
        None, description="For Vertex: `global`, `us`, `eu`, or a region such as `us-east5`"
    )
    anthropic_vertex_project_id: str | None = Field(
        None, description="For Vertex: the project's id, unless the credentials name it"
    )
    google_application_credentials: Path | None = Field(
        None, description="For Vertex: a key file. Unset: Google's default credentials"
    )
    anthropic_vertex_base_url: str | None = Field(
        None, pattern=_URL, description="A private endpoint or a gateway for Vertex"
    )
    anthropic_foundry_api_key: SecretStr | None = Field(
        None, description="For Foundry: the resource's key"
    )
    anthropic_foundry_resource: str | None = Field(
        None, description="For Foundry: the `NAME` in `NAME.services.ai.azure.com`"
    )
    anthropic_foundry_base_url: str | None = Field(
        None, pattern=_URL, description="For Foundry: a whole URL, used in place of the resource"
    )
    casekeep_model: str = Field(
        "claude-sonnet-5-6", description="The model that answers, or `none` for quoting mode"
    )
    casekeep_summary_model: str = Field(
        "claude-sonnet-5-6", description="The model that summarizes, or `none` to extract instead"
    )
    casekeep_embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="`multilingual`, a Hugging Face model name, or a local folder",
    )
    casekeep_data_dir: Path = Field(
        default_factory=lambda: user_data_path("casekeep", appauthor=False),
        description="The folder for the database and the index; by default your user data folder",
    )
    casekeep_database_url: SecretStr | None = Field(
        None, description="A `postgresql://` URL, for replicas. Unset: SQLite and LanceDB"
    )
    casekeep_staff: Listed = Field(
        (), description="The support team: user or user-group ids, separated by commas"
    )
    casekeep_staff_channel: str | None = Field(
        None,
        pattern=r"^[CG][A-Z0-9_]+$",
        description="The id (such as C0123ABCD) of the channel for drafts, hand-offs and approvals",
    )
    casekeep_burst_seconds: float = Field(
        60,
        ge=0,
        le=3600,
        description="One person's top-level posts this close together are one ticket. 0 is off",
    )
    casekeep_idle_hours: float = Field(
        72, gt=0, le=8760, description="A quiet thread closes after this many hours"
    )
    casekeep_retention_days: int | None = Field(
        None, gt=0, le=36500, description="Resolved tickets expire after this many days"
    )
    casekeep_daily_spend: float = Field(
        200, gt=0, description="Estimated dollars a day (UTC), after which requests go to staff"
    )
    casekeep_mcp_config: FilePath | None = Field(
        None, description="A JSON file of MCP servers, with the tools to allow or approve"
    )
    casekeep_instructions: FilePath | None = Field(
        None, description="A Markdown file with your product notes and tone"
    )
    casekeep_service_levels: FilePath | None = Field(
        None, description="A TOML file with each plan's targets, and your working hours"
    )
    casekeep_notebook: bool = Field(
        False, description="`true` gives Claude a notebook for each customer"
    )
    casekeep_commands: Listed = Field(
        ("/recall", "/forget", "/memory"),
        description="Three names, separated by commas, for the recall, forget and memory commands",
    )
    casekeep_zendesk_url: HelpdeskUrl = Field(
        None, description="To sync a Zendesk: its address, such as `https://acme.zendesk.com`"
    )
    casekeep_zendesk_client_id: SecretStr | None = Field(
        None, description="The identifier of a confidential OAuth client that an admin owns"
    )
    casekeep_zendesk_client_secret: SecretStr | None = Field(
        None, description="The secret of that OAuth client in Zendesk"
    )
    casekeep_jira_url: HelpdeskUrl = Field(
        None, description="To sync Jira Cloud: its address, such as `https://acme.atlassian.net`"
    )
    casekeep_jira_email: SecretStr | None = Field(
        None, description="The e-mail address of the Atlassian account that reads Jira"
    )
    casekeep_jira_token: SecretStr | None = Field(
        None, description="An API token of that Atlassian account"
    )
    casekeep_jira_jql: str | None = Field(
        None, description="Which Jira issues to sync, such as `project = HELP`. Unset: all"
    )
    casekeep_github_token: SecretStr | None = Field(
        None, description="To follow known issues in GitHub: a token that can read issues"
    )
    casekeep_github_url: ApiUrl = Field(
        "https://api.github.com",
        description="For GitHub Enterprise: its API, such as `https://git.acme.example/api/v3`",
    )
    casekeep_linear_key: SecretStr | None = Field(
        None, description="To follow known issues in Linear: a personal API key that can read"
    )
    casekeep_linear_url: ApiUrl = Field(
        "https://api.linear.app/graphql", description="The URL of Linear's API"
    )
    casekeep_health_address: str = Field(
        "127.0.0.1:9464",
        pattern=r"^(off|.+:\d{1,5})$",
        description="HOST:PORT for `/healthz` and `/metrics`, or `off`",
    )

    @field_validator("casekeep_staff")
    @classmethod
    def _are_slack_ids(cls, ids: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[UWS][A-Z0-9_]+", each) for each in ids):
            raise ValueError("it takes ids such as U0123ABCD or S0123ABCD, not names")
        return ids

    @field_validator("casekeep_commands")
    @classmethod
    def _are_three_commands(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) != 3 or len({n for n in names if re.fullmatch(r"/[\w-]{1,31}", n)}) != 3:
            raise ValueError("it takes three different names, each starting with a slash")
        return names

    @field_validator("casekeep_database_url")
    @classmethod
    def _is_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?://", url.get_secret_value().strip()):
            raise ValueError("it must start with postgresql://")
        return url

    @field_validator("casekeep_data_dir")
    @classmethod
    def _expand_home(cls, folder: Path) -> Path:
        return folder.expanduser()

    @classmethod
    def load(cls, env_file: Path = Path(".env")) -> Self:
        """Read the environment, which wins, and then `.env`."""
        try:
            return cls(**_read_env_file(env_file))
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            reason = problem["msg"].removeprefix("Value error, ")
            raise InvalidInputError(
                f"{name.upper()} is wrong: {reason}. {how_to_set(name)}"
            ) from None

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        return sources["env_settings"], sources["init_settings"]

    def secret(self, name: str) -> str:
        """The value of a secret that the caller cannot do without."""
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise InvalidInputError(f"{name.upper()} is not set. {how_to_set(name)}")
        return value.get_secret_value().strip()

    def require_claude(self) -> None:
        if name := self.missing_for_claude:
            raise InvalidInputError(f"{name.upper()} is not set. {how_to_set(name)}")

    @property
    def missing_for_claude(self) -> str | None:
        """A setting that the provider needs, and that its library has no other place to find."""
        needed = {
            "anthropic": ["anthropic_api_key"],
            "bedrock": [],
            "vertex": ["cloud_ml_region"],
            "foundry": ["anthropic_foundry_api_key"],
        }[self.casekeep_provider]
        return next((name for name in needed if getattr(self, name) is None), None)

    def read_instructions(self) -> str:
        if (path := self.casekeep_instructions) is None:
            return ""
        if path.stat().st_size > LONGEST_INSTRUCTIONS:
            raise InvalidInputError(
                f"CASEKEEP_INSTRUCTIONS is over {LONGEST_INSTRUCTIONS // 1000} kB, and is sent "
                "with every request. Shorten it, and load the rest with `casekeep docs add`."
            )
        return decode(path.read_bytes(), str(path))

    @property
    def database_url(self) -> str | None:
        return self.secret("casekeep_database_url") if self.casekeep_database_url else None

    @property
    def quoting(self) -> bool:
        return self.casekeep_model.lower() == QUOTING

    @property
    def models(self) -> list[str]:
        """The Claude models in use, the one that answers first."""
        named = () if self.quoting else (self.casekeep_model, self.casekeep_summary_model)
        return [model for model in dict.fromkeys(named) if model.lower() != QUOTING]


PROVIDER_SETTINGS = [name for name in Settings.model_fields if name.startswith(_PROVIDER_PREFIXES)]


def how_to_set(name: str) -> str:
    meaning = (Settings.model_fields[name].description or "").replace("`", "")
    return f"Set it in the environment or in .env. {meaning}."


def _read_env_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    text = decode(path.read_bytes(), str(path))
    for line in parse_stream(io.StringIO(text)):
        if line.error or (line.key and line.value is None):
            blank = line.original.string.partition(line.original.string.strip())[0].count("\n")
            raise InvalidInputError(
                f"{path}, line {line.original.line + blank}, cannot be read. Write NAME=value."
            )
    values = dotenv_values(stream=io.StringIO(text))
    return {name.lower(): value.strip() for name, value in values.items() if value}
