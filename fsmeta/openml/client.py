"""HTTP requests to the OpenML server, with timeouts, bounded retries and protection of the API key.

The client's own transport has no timeout, repeats uploads and adds the key to the URL of every GET. Here the key is
sent only with a POST or a DELETE to the configured server, and neither follows a redirect.
"""

import logging
import os
import re
import time
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit
from xml.parsers.expat import ExpatError

import openml
import requests
import urllib3
import xmltodict
from requests.adapters import HTTPAdapter

from fsmeta.exceptions import InputError
from fsmeta.formatting import sanitize_text
from fsmeta.io import limits
from fsmeta.openml import settings
from fsmeta.openml.errors import (
    ApiKeyError,
    CorruptResponseError,
    OpenMLApiError,
    RequestTimeoutError,
    ResponseError,
    ServerError,
    UnreachableError,
    UploadTooLargeError,
)

type XmlElement = dict[str, Any]

RETRY_DELAYS = (0.5, 1.0)  # Seconds between the attempts of a request.
CONNECT_TIMEOUT = 5.0
MIN_BYTES_PER_SECOND = 50_000  # A transfer extends its deadline at this rate.
HOST_BACKOFF_SECONDS = 20.0  # Requests to an unreachable host fail immediately for this long.
UNKNOWN_RUN_CODE, NO_RUNS_CODE, UNKNOWN_STUDY_CODE = 236, 512, 601

_BUSY_CODE, _MISSING_KEY_CODE, _INVALID_KEY_CODES, _FILE_REJECTED_CODE = 107, 102, (103, 104), 207
_TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)  # And every status from 500.
_HTML_PAGE = re.compile(rb"\s*<(!doctype html|html|div|br)\b", re.IGNORECASE)  # A proxy's page, or PHP's error text.
_LIST_ELEMENTS = {"ignore_attribute", "row_id_attribute", "input", "parameter", "tag", "file"}
_LIST_ELEMENTS |= {"run", "setup", "evaluation", "quality"}
_ID_CONTAINERS = {"oml:data", "oml:tasks", "oml:runs"}
_NOT_AUTHORIZED_CODES = (102, 137, 310, 320, 350, 400, 460)
# A failed connection has sent nothing, so even a POST may repeat it. `call_with_retries` does the other retries: they
# depend on the response body (error code 107, a checksum, truncated XML), which urllib3 does not see.
_CONNECT_RETRY = urllib3.Retry(total=1, read=False, other=0, respect_retry_after_header=False)
_backoff_deadlines: dict[str, float] = {}
_retry_after_deadlines: dict[str, float] = {}  # By host: the monotonic time that its last Retry-After header named.


def get_server_url() -> str:
    return settings.get_server_override() or settings.normalize_api_url(openml.config.server)


def get_page_url(kind: str, entity_id: int) -> str:
    """Return the URL of the web page of a run ("r"), a flow ("f") or a study ("s")."""
    return f"{get_server_url().rsplit('/api', 1)[0]}/{kind}/{entity_id}"


def get_api_key() -> str:
    """Return the API key. A key from the configuration file is valid only for that file's server."""
    if key := os.environ.get("OPENML_API_KEY", "").strip():
        return key
    if not openml.config.apikey:
        path = openml.config.determine_config_file_path()
        raise ApiKeyError(f"Publishing needs an API key: set OPENML_API_KEY, or `apikey` in {path}.")
    if settings.normalize_api_url(openml.config.server) != get_server_url():
        raise ApiKeyError(f"The key in the client's configuration is not for {get_server_url()}: set OPENML_API_KEY.")
    return openml.config.apikey


def find_xml(endpoint: str, root: str, not_found_code: int) -> XmlElement | None:
    return find_parsed_xml(endpoint, root, not_found_code, dict)


def find_parsed_xml[T](endpoint: str, root: str, not_found_code: int, parse: Callable[[XmlElement], T]) -> T | None:
    try:
        return download_url(f"{get_server_url()}/{endpoint}", lambda body: parse_element(body, root, parse))
    except OpenMLApiError as error:
        if error.code != not_found_code:
            raise
        return None


def download_url[T](url: str, parse: Callable[[bytes], T]) -> T:
    """Return `parse(body)`. If `parse` raises ValueError, the body is corrupt and the request is retried."""
    return call_with_retries(lambda: _parse_body(url, _send_with_backoff("get", url, {}, None), parse))


def post_form(endpoint: str, root: str, form: Mapping[str, Any] | None = None, **files: tuple[str, str]) -> XmlElement:
    """Send one POST without retries: only the caller knows whether the request is idempotent."""
    url = f"{get_server_url()}/{endpoint}"
    body = _send_with_backoff("post", url, {**(form or {}), "api_key": get_api_key()}, files)
    return _parse_body(url, body, lambda body: parse_xml(body, root))


def post_idempotent(endpoint: str, root: str, form: Mapping[str, Any], ignored_codes: Container[int]) -> bool:
    """Send a POST with retries. Return False if the server responds with one of `ignored_codes`."""
    try:
        call_with_retries(lambda: post_form(endpoint, root, form))
    except OpenMLApiError as error:
        if error.code not in ignored_codes:
            raise
        return False
    return True


def delete_entity(endpoint: str, ignored_codes: Container[int]) -> None:
    """Send a DELETE with retries. PHP reads no body from it, so its key is in the URL and is redacted in logs."""
    for name in ("urllib3.connection", "urllib3.connectionpool", "urllib3.util.retry"):
        logging.getLogger(name).addFilter(_redact_log_record)
    url = f"{get_server_url()}/{endpoint}"
    try:
        call_with_retries(lambda: _send_with_backoff("delete", url, {"api_key": get_api_key()}, None))
    except OpenMLApiError as error:
        if error.code not in ignored_codes:
            raise


def _redact_log_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = _redact_api_key(record.getMessage()), ()
    return True


def call_with_retries[T](request: Callable[[], T]) -> T:
    for delay in RETRY_DELAYS:
        try:
            return request()
        except ResponseError:
            time.sleep(delay)
    return request()


def parse_xml(body: bytes, root: str) -> XmlElement:
    """Return the content of the element `root`, without the `oml:` prefixes."""
    try:
        document = xmltodict.parse(
            body.lstrip(),
            postprocessor=lambda _, name, value: (name.removeprefix("oml:"), value),
            force_list=lambda path, name, _: bool(path) and (name in _LIST_ELEMENTS or path[-1][0] in _ID_CONTAINERS),
        )
        return dict(document[root])
    except (ExpatError, KeyError, TypeError) as error:
        raise ValueError(f"it is not a well-formed <{root}> document") from error


def parse_element[T](body: bytes, root: str, parse: Callable[[XmlElement], T]) -> T:
    """Apply `parse` to the element `root`. Raise ValueError if it lacks a child that `parse` reads."""
    try:
        return parse(parse_xml(body, root))
    except (KeyError, TypeError) as error:
        raise ValueError(f"its <{root}> element is incomplete ({error})") from error


def _parse_body[T](url: str, body: bytes, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(body)
    except InputError:
        raise
    except ValueError as error:
        if _HTML_PAGE.match(body):
            raise ResponseError(f"{url} returned a web page instead of an OpenML response.") from None
        raise CorruptResponseError(f"The response from {url} is corrupt: {error}.") from None


def _send_with_backoff(method: str, url: str, form: dict[str, Any], files: Mapping[str, Any] | None) -> bytes:
    host = urlsplit(url).netloc
    if settings.is_offline():
        raise UnreachableError(f"{url} is not in the cache, and --offline is set. Run `fsmeta fetch`.")
    if (delay := _retry_after_deadlines.get(host, 0) - time.monotonic()) > settings.get_timeout():
        raise UnreachableError(f"{host} asks for a pause of {delay:.0f} s, which exceeds --timeout. Try again later.")
    if delay > 0:
        time.sleep(delay)
    if time.monotonic() >= _backoff_deadlines.get(host, 0):
        with suppress(UnreachableError):
            return _send_request(method, url, form, files)
        _backoff_deadlines[host] = time.monotonic() + HOST_BACKOFF_SECONDS
    raise UnreachableError(f"Cannot connect to {host}: no network, or the server is down.")


def _send_request(method: str, url: str, form: dict[str, Any], files: Mapping[str, Any] | None) -> bytes:
    timeout = settings.get_timeout()
    upload_seconds = sum(len(content) for _, content in (files or {}).values()) / MIN_BYTES_PER_SECOND
    deadline = time.monotonic() + timeout + upload_seconds
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=_CONNECT_RETRY))
            with session.request(
                method,
                url,
                params=form if method == "delete" else None,
                data=form if method == "post" else None,
                files=files,
                headers={"User-Agent": f"fsmeta openml-python/{openml.__version__}"},
                # The connect timeout also covers sending the request body.
                timeout=(min(timeout, CONNECT_TIMEOUT) + upload_seconds, timeout),
                allow_redirects=method == "get",
                stream=True,
            ) as response:
                body = _read_body(url, response, deadline)
                if response.status_code != HTTPStatus.OK:
                    _record_retry_after(url, response)
                    raise _convert_error_response(url, response.status_code, body, files)
                return body
    except ServerError:
        raise
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:  # Or a malformed URL.
        failure = _convert_transport_error(url, error)
    raise failure  # Outside the handler, so that no chained exception holds the request and its key.


def _read_body(url: str, response: requests.Response, deadline: float) -> bytes:
    """Return the body of `response`. Every byte received extends `deadline`, a monotonic time."""
    if response.is_redirect:
        target = sanitize_response_text(response.headers["location"])
        raise ApiKeyError(f"{url} redirects to {target}. The key is not forwarded; to use that URL, set --server.")
    body = bytearray()
    # `iter_content` blocks until a chunk is full, so a slow response could outlast the deadline.
    while chunk := response.raw.read1(1 << 20, decode_content=True):
        body += chunk
        if len(body) > limits.MAX_BYTES:
            raise ServerError(f"The response from {url} exceeds the limit of {limits.MAX_BYTES / 1e9:g} GB.")
        if time.monotonic() > deadline + len(body) / MIN_BYTES_PER_SECOND:
            raise requests.Timeout
    return bytes(body)


def _record_retry_after(url: str, response: requests.Response) -> None:
    with suppress(KeyError, urllib3.exceptions.InvalidHeader):
        seconds = _CONNECT_RETRY.parse_retry_after(response.headers["Retry-After"])
        _retry_after_deadlines[urlsplit(url).netloc] = time.monotonic() + seconds


def _convert_error_response(url: str, status: int, body: bytes, files: Mapping[str, Any] | None) -> ServerError:
    try:
        error = parse_xml(body.decode(errors="replace").encode(), "error")
        code = int(error["code"])
        details = " - ".join(filter(None, (error["message"], error.get("additional_information"))))
    except KeyError, TypeError, ValueError:
        code, details = 0, ""
    # PHP discards the whole body of an oversized POST, the key included, and empties an oversized file.
    if files and (status == HTTPStatus.CONTENT_TOO_LARGE or code in (_MISSING_KEY_CODE, _FILE_REJECTED_CODE)):
        megabytes = sum(len(content) for _, content in files.values()) / 1e6
        answer = f"code {code}" if code else f"HTTP {status}"
        return UploadTooLargeError(
            f"The upload of {megabytes:.3g} MB exceeds the server's size limit ({answer}).", code
        )
    if status == HTTPStatus.GATEWAY_TIMEOUT:
        return RequestTimeoutError(f"{url} returned HTTP 504: the server's gateway got no response from it.")
    if not code and (status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _TRANSIENT_STATUSES):
        return ResponseError(f"{url} is temporarily unavailable (HTTP {status}).")
    if not code:
        return CorruptResponseError(f"{url} returned an error page (HTTP {status}) instead of an OpenML response.")
    if code in _NOT_AUTHORIZED_CODES:
        return ApiKeyError(f"{url} needs an API key with permission for this request.")
    message = f"OpenML error: {sanitize_response_text(details)} (code {code})."
    if code == _BUSY_CODE:
        return ResponseError(message)
    return ApiKeyError(message) if code in _INVALID_KEY_CODES else OpenMLApiError(message, code)


def _convert_transport_error(url: str, error: Exception) -> ServerError:
    cause = error.args[0] if error.args else None
    if isinstance(error, requests.exceptions.SSLError):
        return ResponseError(f"TLS error from {urlsplit(url).netloc}: {sanitize_response_text(str(error))}")
    if isinstance(cause, urllib3.exceptions.MaxRetryError):
        return UnreachableError(url)
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return RequestTimeoutError(f"{url} timed out after {settings.get_timeout():g} s; increase --timeout.")
    return ResponseError(f"The connection to {url} was dropped.")


def sanitize_response_text(text: str) -> str:
    """Return `text` on one line, without control characters and with the API key redacted."""
    return " ".join(sanitize_text(_redact_api_key(text)).split())


def _redact_api_key(text: str) -> str:
    for key in (os.environ.get("OPENML_API_KEY", "").strip(), openml.config.apikey):
        text = text.replace(key, "<key>") if key else text
    return re.sub(r"api_key=[^\s'\"&]+", "api_key=<key>", text)  # In a URL, the key may be percent-encoded.
