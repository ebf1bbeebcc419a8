"""Makes the SDK's client for Anthropic, or for the cloud through which a company buys Claude.

The SDK reads only the process's environment, so each value is passed in, and `.env` counts too.
"""

import re
from dataclasses import dataclass

import anthropic

from bot.settings import Settings, how_to_set
from memory import InvalidInputError

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex

_NO_RETRIES = 0  # jobs retry; the SDK would sleep for as long as it is told to
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


@dataclass(frozen=True, slots=True)
class Provider:
    client: Client
    credential: str  # what a message calls it
    url_variable: str
    is_cloud: bool = True
    sign_in_errors: tuple[type[Exception], ...] = ()  # the cloud's library raises these in a call

    @property
    def server(self) -> str:
        """The host and port, without any password that the address holds."""
        return self.client.base_url.netloc.decode()


def connect(settings: Settings) -> Provider:
    """Blocks while a cloud's library looks for credentials. What is missing is named in a line."""
    settings.require_claude()
    name = settings.casekeep_provider
    makers = {"anthropic": _anthropic, "bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}
    try:
        provider = makers[name](settings)
    except ImportError:
        raise InvalidInputError(
            f"CASEKEEP_PROVIDER={name} needs an extra. Install Casekeep with '.[{name}]'."
        ) from None
    if not provider.server:
        raise InvalidInputError(f"{provider.url_variable} is empty. Fill it in, or unset it.")
    return provider


def _anthropic(settings: Settings) -> Provider:
    client = anthropic.AsyncAnthropic(
        api_key=settings.secret("anthropic_api_key"),
        base_url=settings.anthropic_base_url,
        max_retries=_NO_RETRIES,
    )
    return Provider(client, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", is_cloud=False)


def _bedrock(settings: Settings) -> Provider:
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    for name in ("casekeep_model", "casekeep_summary_model"):
        if (model := getattr(settings, name)).startswith("claude-"):
            raise InvalidInputError(
                f"{name.upper()} is {model}, but Bedrock has ids of its own. Set it to an "
                f"inference profile, such as global.anthropic.{model}."
            )
    token = _optional_secret(settings, "aws_bearer_token_bedrock")
    key, secret = None, None
    if settings.aws_access_key_id or settings.aws_secret_access_key:
        key, secret = map(settings.secret, ("aws_access_key_id", "aws_secret_access_key"))
    session_token = _optional_secret(settings, "aws_session_token")
    try:
        region = settings.aws_region or settings.aws_default_region
        session = boto3.Session(
            key, secret, session_token, region, profile_name=settings.aws_profile
        )
        region = _host_part("aws_region", session.region_name)
        if not (token or session.get_credentials()):
            raise InvalidInputError(
                "No AWS credentials were found. Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this machine a role."
            )
    except (BotoCoreError, ClientError) as error:
        raise InvalidInputError(
            f"AWS's credentials cannot be loaded ({type(error).__name__}). Check AWS_PROFILE."
        ) from None
    client = anthropic.AsyncAnthropicBedrock(
        aws_region=region, base_url=settings.anthropic_bedrock_base_url, max_retries=_NO_RETRIES
    )
    # Not as arguments: the SDK takes an empty variable for a token, and refuses keys beside it.
    client.api_key, client.aws_profile = token, settings.aws_profile
    client.aws_access_key, client.aws_secret_key = key, secret
    client.aws_session_token = session_token
    return Provider(
        client,
        "AWS_BEARER_TOKEN_BEDROCK" if token else "the AWS credentials",
        "ANTHROPIC_BEDROCK_BASE_URL",
        sign_in_errors=(BotoCoreError, ClientError),
    )


def _vertex(settings: Settings) -> Provider:
    import google.auth
    from google.auth.exceptions import GoogleAuthError

    region = _host_part("cloud_ml_region", settings.cloud_ml_region)
    path = settings.google_application_credentials
    try:
        if path:
            found = google.auth.load_credentials_from_file(str(path.expanduser()), _GOOGLE_SCOPES)
        else:
            found = google.auth.default(_GOOGLE_SCOPES)
    except (GoogleAuthError, OSError, ValueError, AttributeError):  # the last for JSON's lists
        cause = (
            f"{path} holds no Google credentials" if path else "No Google credentials were found"
        )
        raise InvalidInputError(
            f"{cause}. Set GOOGLE_APPLICATION_CREDENTIALS to a key file, or give this machine a "
            "service account."
        ) from None
    credentials, own_project = found
    if not (project := settings.anthropic_vertex_project_id or own_project):
        raise _not_set("anthropic_vertex_project_id")
    client = anthropic.AsyncAnthropicVertex(
        region=region,
        project_id=project,
        credentials=credentials,
        base_url=settings.anthropic_vertex_base_url,
        max_retries=_NO_RETRIES,
    )
    return Provider(
        client,
        "the Google credentials",
        "ANTHROPIC_VERTEX_BASE_URL",
        sign_in_errors=(GoogleAuthError,),
    )


def _foundry(settings: Settings) -> Provider:
    if (url := settings.anthropic_foundry_base_url) is None:
        resource = _host_part("anthropic_foundry_resource", settings.anthropic_foundry_resource)
        url = f"https://{resource}.services.ai.azure.com/anthropic/"
    client = anthropic.AsyncAnthropicFoundry(
        base_url=url, api_key=settings.secret("anthropic_foundry_api_key"), max_retries=_NO_RETRIES
    )
    return Provider(client, "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_BASE_URL")


def _host_part(name: str, value: str | None) -> str:
    """It becomes part of the host to which credentials are sent, so it must be a bare name."""
    if value is None:
        raise _not_set(name)
    if not re.fullmatch(r"[A-Za-z0-9-]+", value):
        raise InvalidInputError(f"{name.upper()} is not a bare name. {how_to_set(name)}")
    return value


def _not_set(name: str) -> InvalidInputError:
    return InvalidInputError(f"{name.upper()} is not set. {how_to_set(name)}")


def _optional_secret(settings: Settings, name: str) -> str | None:
    return settings.secret(name) if getattr(settings, name) else None
