"""The ways in which a request to OpenML fails."""

from fsmeta.exceptions import InputError


class ServerError(InputError):
    """A request to the OpenML server failed."""


class OpenMLApiError(ServerError):
    """The server responded with an OpenML error code."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class ApiKeyError(ServerError):
    """The API key is missing, invalid or not authorized for the request."""


class UnreachableError(ServerError):
    """No connection was made, so nothing was sent."""


class ResponseError(ServerError):
    """The response was lost or invalid: the server may or may not have processed the request."""


class CorruptResponseError(ResponseError):
    """The response body failed validation."""


class RequestTimeoutError(ResponseError):
    """The request timed out; the server may still be processing it."""


class UploadTooLargeError(OpenMLApiError):
    """The request or one of its files exceeds the server's size limit."""


def is_transient(error: Exception) -> bool:
    """Return whether `error` is an outage of the network or the server, rather than a fault of one resource."""
    return isinstance(error, ResponseError | UnreachableError) and not isinstance(error, CorruptResponseError)
