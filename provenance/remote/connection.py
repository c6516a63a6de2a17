"""JSON over HTTP, straight to one server: no proxy or redirect can take it elsewhere."""

import json
import os
from contextlib import suppress
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError, MaxRetryError, ReadTimeoutError

from provenance.config.endpoint import TOKEN_VARIABLE, Endpoint
from provenance.errors import ProvenanceError

AT_ONCE = 8
TIMEOUT_VARIABLE = "PROVENANCE_ENDPOINT_TIMEOUT"
_CONNECT_SECONDS = 5
_LONGEST_REPLY, _LONGEST_COMPLAINT = 2**25, 300
_RETRIES = urllib3.Retry(
    total=None,
    connect=2,
    read=1,
    status=6,
    other=0,
    allowed_methods=None,
    status_forcelist=(429, 502, 503, 504),
    backoff_factor=0.25,
    retry_after_max=60,
    raise_on_status=False,
)


class RefusedError(ProvenanceError):
    """The server is there, but would not answer this kind of request."""


class Connection:
    """Threads may share it."""

    def __init__(self, endpoint: Endpoint, url: str, seconds: float) -> None:
        self.url, self._token = url, endpoint.token
        with suppress(KeyError, ValueError):
            seconds = min(max(0.1, float(os.environ[TIMEOUT_VARIABLE])), 3600)
        self._seconds = seconds
        self._pool = urllib3.PoolManager(
            maxsize=AT_ONCE,
            block=True,
            retries=_RETRIES,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds),
            headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
        )

    def call(self, route: str, body: object = None) -> Any:
        method, url = "POST" if body else "GET", f"{self.url}/{route}"
        try:
            reply = self._pool.request(
                method, url, json=body, redirect=False, preload_content=False
            )
            content = reply.read(_LONGEST_REPLY)
            if reply.read(1):
                reply.close()
            reply.release_conn()
        except HTTPError as error:
            raise self._failure(error) from error
        if reply.status in (401, 403):
            raise ProvenanceError(f"{self.url} wants a valid token. Set {TOKEN_VARIABLE}.")
        if reply.status != 200:
            advice = ". Check its URL" * (reply.status == 404)
            answer = f"{reply.status} {reply.reason}{self._complaint(content)}{advice}"
            raise RefusedError(f"the server answered {answer}")
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            raise RefusedError("the reply is not JSON") from error

    def _failure(self, error: HTTPError) -> ProvenanceError:
        cause = error.reason if isinstance(error, MaxRetryError) else error
        if isinstance(cause, ReadTimeoutError):
            return ProvenanceError(
                f"{self.url} did not answer within {self._seconds:g} s. "
                f"Try later, or allow more seconds in {TIMEOUT_VARIABLE}."
            )
        told = cause and (cause.__cause__ or cause)
        return ProvenanceError(f"cannot reach {self.url}: {told}. Check the URL and the server.")

    def _complaint(self, body: bytes) -> str:
        """What the server said, which often names the flag that it lacks."""
        text = body.decode(errors="replace")
        with suppress(ValueError, AttributeError):
            about = json.loads(text)
            about = about.get("error", about)
            text = str(
                about if isinstance(about, str) else about.get("message", about.get("detail", ""))
            )
        text = " ".join((text.replace(self._token, "...") if self._token else text).split())
        return f": {text[:_LONGEST_COMPLAINT]}" if text else ""
