"""HTTP for every client and command. Standard library only, so that a one-call process starts fast."""

import http.client
import json
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from io import SEEK_END, IOBase
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit

from branchyard.errors import BY_CODE, BranchyardError, Fenced, Invalid, Unauthenticated, Unavailable

GENERATION_HEADER = "X-Steadmesh-Generation"
EXECUTION_HEADER = "X-Steadmesh-Execution"
CONNECT_SECONDS = 5
# Longer than the server's longest wait.
ANSWER_SECONDS = 75
BLOCK_BYTES = 256 * 1024


def route(*parts: object, **query: object) -> str:
    """A path under /v1, in which every part stays one part."""
    path = "/v1/" + "/".join(quote(str(part), safe="", errors="replace") for part in parts)
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


class Transport:
    """Safe to share between threads. While the server can't be used, it tries for `patience` seconds."""

    def __init__(self, url: str, token: str, patience: float) -> None:
        try:
            self._address = urlsplit(url.strip())
            usable = self._address.scheme in ("http", "https") and self._address.hostname
            if not usable or self._address.port == 0 or self._address.username or len(url.split()) > 1:
                raise ValueError
        except ValueError:
            raise Invalid("the server's URL must look like http://HOST:PORT or https://HOST") from None
        self.url = self._address.geturl().rstrip("/")
        self.token = token.strip()
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise Unauthenticated("the token is empty or holds other text; give it alone, on one line")
        self._patience = patience

    def call_tool(
        self, name: str, arguments: object, generation: int | None = None, execution: object = None
    ) -> dict[str, Any]:
        """Gives the tool's content, and raises its refusal."""
        body = {"arguments": arguments}
        answer = self.request("POST", route("tools", name), body, generation=generation, execution=execution)
        content: dict[str, Any] = answer["content"]
        if answer["is_error"]:
            raise _error(content["error"], content)
        return content

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        generation: int | None = None,
        execution: object = None,
        repeatable: bool = True,
        into: IO[bytes] | None = None,
    ) -> Any:
        """A body that is a file is sent as it is. With `into`, the answer is written there as it is."""
        fence = {GENERATION_HEADER: generation, EXECUTION_HEADER: execution}
        headers = {name: str(value) for name, value in fence.items() if value is not None}
        try:
            return self._persist(method, path, body, headers, repeatable, into)
        except Fenced:
            if generation is None:
                raise
        # The lease may only have lapsed. If it was superseded, the renewal is fenced too.
        self._persist("POST", route("lease", "renew"), {"generation": generation}, headers, True, None)
        return self._persist(method, path, body, headers, repeatable, into)

    def _persist(
        self, method: str, path: str, body: object, headers: Mapping[str, str], repeatable: bool, into: IO[bytes] | None
    ) -> Any:
        payload = body if body is None or isinstance(body, IOBase) else json.dumps(body, default=str).encode()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **headers}
        if isinstance(payload, IOBase):
            headers |= {"Content-Type": "application/octet-stream", "Content-Length": str(payload.seek(0, SEEK_END))}
        pause = 0.05
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return self._exchange(method, path, payload, headers, into)
            except Unavailable:
                if not repeatable or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _exchange(
        self, method: str, path: str, payload: bytes | IOBase | None, headers: Mapping[str, str], into: IO[bytes] | None
    ) -> Any:
        if isinstance(payload, IOBase):
            payload.seek(0)
        secure = self._address.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        try:
            with closing(kind(self._address.netloc, timeout=CONNECT_SECONDS, blocksize=BLOCK_BYTES)) as connection:
                connection.connect()
                connection.sock.settimeout(ANSWER_SECONDS)
                # A server that refuses a large body hangs up early, and its answer says why.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, self._address.path.rstrip("/") + path, payload, headers)
                response = connection.getresponse()
                if into and response.status == 200:
                    return _save(response, into)
                status, text = response.status, response.read()
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            raise Unavailable(f"cannot reach {self.url}: {error}; check that the server runs") from error
        try:
            answer: Any = None if status == 204 else json.loads(text)
            if status >= 300:
                raise _error(answer["code"], answer)
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"{self.url} answered {status}, and not as Branchyard does") from None
        return answer


def _save(response: http.client.HTTPResponse, into: IO[bytes]) -> None:
    into.seek(0)
    into.truncate()
    into.writelines(iter(lambda: response.read(BLOCK_BYTES), b""))
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)


def _error(code: str, body: Mapping[str, Any]) -> BranchyardError:
    return BY_CODE.get(code, Unavailable)(body["message"], **body.get("details") or {})
