"""The fake API on a loopback port. It records every request, and can drop, delay or truncate a response."""

import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.openml.api import ApiError, FakeApi


@dataclass
class Fault:
    request: str  # A pattern for "METHOD /path".
    kind: str
    times: int = 1
    skip: int = 0
    target: str = ""  # The redirect location.
    status: int = 503  # Of a "status" fault.
    retry_after: str = ""
    action: object = None  # What a "call" fault calls before the request is processed.


def get_closed_port_url():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


class Server(ThreadingHTTPServer):
    def __init__(self, schemas=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api = FakeApi(self.url, schemas)
        self.requests, self.faults = [], []
        self.max_post_bytes = 8_000_000
        self.lock, self.released = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def inject_fault(self, request, kind, **options):
        """Before processing: "refuse", "busy", "html", "status", "redirect", "stall", "call".

        After processing: "drop", "hang", "throttle", "truncate". "stall" and "hang" last until `released` is set.
        """
        self.faults.append(Fault(request, kind, **options))

    def match_fault(self, request):
        for fault in self.faults:
            if fault.times and re.search(fault.request, request):
                fault.skip -= 1
                if fault.skip < 0:
                    fault.times -= 1
                    return fault
        return Fault("", "")

    def count_requests(self, pattern):
        return sum(bool(re.search(pattern, request)) for request, _ in self.requests)

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {self.path}"
        self.server.requests.append((request, str(self.headers).encode() + body))
        fault = self.server.match_fault(request)
        if len(self.path) > 8190:  # Apache's limit.
            fault = Fault(request, "status", status=414)
        if len(body) > self.server.max_post_bytes:  # PHP discards the body.
            body = b""
        with suppress(ConnectionError):
            self.handle_with_fault(fault, body)

    do_POST = do_DELETE = do_GET

    def handle_with_fault(self, fault, body):
        if fault.kind == "refuse":
            return
        if fault.kind == "busy":
            return self.send_body(412, ApiError(107, "Database connection error").body)
        if fault.kind == "html":
            return self.send_body(502, "<html><body>Bad gateway</body></html>")
        if fault.kind == "status":
            headers = {"Retry-After": fault.retry_after} if fault.retry_after else {}
            return self.send_body(fault.status, "<html><body>Error</body></html>", **headers)
        if fault.kind == "call":
            fault.action()
        if fault.kind == "redirect":
            return self.send_body(307, "", Location=fault.target + self.path)
        if fault.kind == "stall":
            self.server.released.wait()
        try:
            with self.server.lock:
                status, text = (
                    200,
                    self.server.api.handle_request(self.command, urlsplit(self.path).path, self.parse_fields(body)),
                )
        except ApiError as error:
            status, text = error.status, error.body
        if fault.kind == "hang":
            self.server.released.wait()
        if fault.kind not in ("drop", "hang"):
            self.send_body(
                status, text[: len(text) * 2 // 3] if fault.kind == "truncate" else text, fault.kind == "throttle"
            )

    def parse_fields(self, body):
        """Return the query and form fields. A file is a (name, text) pair."""
        fields = dict(parse_qsl(urlsplit(self.path).query))
        kind = self.headers.get("Content-Type", "")
        if not kind.startswith("multipart"):
            return fields | dict(parse_qsl(body.decode()))
        for part in message_from_bytes(f"Content-Type: {kind}\n\n".encode() + body, policy=policy.HTTP).iter_parts():
            text, file = part.get_payload(decode=True).decode(), part.get_filename()
            fields[part.get_param("name", header="content-disposition")] = (file, text) if file else text
        return fields

    def send_body(self, status, text, throttle=False, **headers):
        body = text.encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "text/plain; charset=utf-8",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        while throttle and body and not self.server.released.wait(0.05):
            self.wfile.write(body[:1])
            body = body[1:]
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
