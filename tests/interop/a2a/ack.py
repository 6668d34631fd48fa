"""What a Python A2A client adds to speak ACK-ID. It shares no code with the Rust side."""

import base64
import hashlib
import json
import time
import uuid

import httpx
import jwt
import rfc8785

KINDS = {"status-update": "statusUpdate", "artifact-update": "artifactUpdate"}


def digest(value):
    return base64.urlsafe_b64encode(hashlib.sha256(rfc8785.dumps(value)).digest()).decode().rstrip("=")


class Link:
    """One caller's dealings with one server, one request at a time."""

    def __init__(self, me, document):
        """`me` has `did`, an Ed25519 `jwk` and `credential`; `document` is the server's DID document."""
        self.me, self.server = me, document["id"]
        self.key = jwt.PyJWK(me["jwk"]).key
        self.server_key = jwt.PyJWK(document["verificationMethod"][0]["publicKeyJwk"]).key
        self.asked = None
        self.verified = 0

    def _jwt(self, **claims):
        self.asked, now = str(uuid.uuid4()), int(time.time())
        claims.update(iss=self.me["did"], aud=self.server, jti=self.asked, iat=now, exp=now + 300)
        return jwt.encode(claims, self.key, "EdDSA")

    def _claims(self, token):
        expected = dict(issuer=self.server, audience=self.me["did"], options={"require": ["exp"]})
        return jwt.decode(token, self.server_key, ["EdDSA"], leeway=60, **expected)

    async def greet(self, exchange):
        """Makes the handshake. `exchange` sends one data part, and yields that of the answer."""
        nonce = str(uuid.uuid4())
        answer = await exchange({"jwt": self._jwt(nonce=nonce, vc=self.me["credential"])})
        claims = self._claims(answer["jwt"])
        require(claims["nonce"], nonce)
        return claims

    def sign(self, message):
        """Adds `metadata.sig` to the JSON of a message."""
        message = dict(message)
        metadata = message.pop("metadata", {})
        sig = self._jwt(message=message, metadataDigest=digest(metadata))
        return {**message, "metadata": {**metadata, "sig": sig}}

    def check(self, answer, seq=None):
        """Checks an answer as it came, before the SDK rewrites it. `seq` is its place in a stream."""
        if "error" in answer:
            return
        result = answer["result"] if "jsonrpc" in answer else answer
        if "kind" in result:
            result = {KINDS.get(result["kind"], result["kind"]): result}
        [(kind, payload)] = result.items()
        metadata = payload.pop("metadata")
        claims = self._claims(metadata.pop("sig"))
        require((claims["inReplyTo"], claims.get("seq")), (self.asked, seq))
        if kind == "message":
            require((claims["message"], claims["metadataDigest"]), (payload, digest(metadata)))
        else:
            require(claims["eventDigest"], digest([kind, payload, metadata]))
        self.verified += 1

    async def check_response(self, response):
        """An httpx response hook for signed messages. No answer gets through unchecked."""
        if not response.is_success or response.request.url.path.endswith("/agent-card.json"):
            return
        if response.headers["content-type"].startswith("text/event-stream"):
            response.stream = CheckedEvents(self, response.stream)
        else:
            self.check(json.loads(await response.aread()))


class CheckedEvents(httpx.AsyncByteStream):
    def __init__(self, link, stream):
        self.link, self.stream = link, stream

    async def __aiter__(self):
        buffer, seq = b"", 0
        async for chunk in self.stream:
            *events, buffer = (buffer + chunk).split(b"\n\n")
            for event in events:
                for line in event.split(b"\n"):
                    if line.startswith(b"data: "):
                        self.link.check(json.loads(line[6:]), seq)
                        seq += 1
                yield event + b"\n\n"

    async def aclose(self):
        await self.stream.aclose()


async def show_refusal(response):
    """An httpx response hook. Over HTTP+JSON, the SDK keeps only the status of a refusal."""
    if response.is_error:
        raise PermissionError((await response.aread()).decode())


def require(found, expected):
    if found != expected:
        raise ValueError(f"found {found!r}, expected {expected!r}")
