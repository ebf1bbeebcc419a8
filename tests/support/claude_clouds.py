"""The loopback Claude in each cloud's own wire format. None of them counts tokens.

`variables` are the settings that point the real client at it, with made-up credentials.
"""

import base64
import json
import struct
import zlib
from functools import partial

from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import claude_wire as wire
from tests.support.claude import FakeClaude


class FakeCloud(FakeClaude):
    model: str

    def __init__(self, url):
        super().__init__(url)
        self.models = {self.model}

    def variables(self, folder):
        return {"CASEKEEP_MODEL": self.model, "CASEKEEP_SUMMARY_MODEL": self.model}

    async def _body_with_model_in_path(self, http):
        body = await http.json()
        assert body.pop("anthropic_version") and "model" not in body
        return body | {"model": http.match_info["model"]}


def _aws_frame(event):
    """A message of AWS's binary event stream: lengths, headers and payload, with two checksums."""
    if event["type"] == "error":
        headers = {":message-type": "exception", ":exception-type": "throttlingException"}
        payload = {"message": event["error"]["message"]}
    else:
        headers = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    head = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in (headers | {":content-type": "application/json"}).items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


class FakeBedrock(FakeCloud):
    model = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/support"
    key_id = "MADEUPKEYID"
    _streamed = staticmethod(
        partial(wire.streamed, frame=_aws_frame, content_type="application/vnd.amazon.eventstream")
    )

    def variables(self, folder):
        return super().variables(folder) | {
            "CASEKEEP_PROVIDER": "bedrock",
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": "made-up",
        }

    def _routes(self):
        return [web.post("/model/{model}/invoke-with-response-stream", self._messages)]

    async def _body(self, http):
        return await self._body_with_model_in_path(http) | {"stream": True}

    def _is_signed_in(self, http):
        given = http.headers.get("authorization", "")
        is_signed = given.startswith(f"AWS4-HMAC-SHA256 Credential={self.key_id}/")
        return (is_signed and "/eu-west-1/bedrock/" in given) or given == f"Bearer {self.api_key}"

    def _error(self, reply):
        return web.json_response({"message": reply.error["message"]}, status=reply.status)


class FakeVertex(FakeCloud):
    model = "claude-sonnet-5-6"
    grants_tokens = True

    def variables(self, folder):
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        account = {
            "type": "service_account",
            "project_id": "acme-support",
            "client_email": "casekeep@acme.example",
            "private_key": key.decode(),
            "token_uri": f"{self.url}/token",
        }
        (folder / "key.json").write_text(json.dumps(account))
        return super().variables(folder) | {
            "CASEKEEP_PROVIDER": "vertex",
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
            "CLOUD_ML_REGION": "eu",
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "key.json"),
        }

    def _routes(self):
        models = "/v1/projects/acme-support/locations/eu/publishers/anthropic/models"
        return [
            web.post("/token", self._token),
            web.post(models + "/{model}:streamRawPredict", self._messages),
        ]

    async def _token(self, http):
        if not (self.grants_tokens and (await http.post())["assertion"]):
            return web.json_response({"error": "invalid_grant"}, status=400)
        return web.json_response({"access_token": self.api_key, "expires_in": 3600})

    async def _body(self, http):
        return await self._body_with_model_in_path(http)

    def _error(self, reply):
        error = {"code": reply.status, "message": reply.error["message"]}
        return web.json_response([{"error": error}], status=reply.status)


class FakeFoundry(FakeCloud):
    model = "support-bot"  # a deployment's name

    def variables(self, folder):
        return super().variables(folder) | {
            "CASEKEEP_PROVIDER": "foundry",
            "ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic/",
            "ANTHROPIC_FOUNDRY_API_KEY": self.api_key,
        }

    def _routes(self):
        return [web.post("/anthropic/v1/messages", self._messages)]

    def _is_signed_in(self, http):
        return http.headers.get("api-key") == self.api_key
