"""A model hub on the loopback interface, which can be made to misbehave."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0ffee" + "0" * 34
REPO = "localjudge-tests/tiny"


class MockHub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        self.downloads = []
        """The name and first byte of each download."""
        self.faults = []
        """What to do to the next downloads of weights: cut, stall, corrupt, restart or a status."""
        self.refusals = []
        """The status and headers with which to refuse the next requests of any kind."""
        self.stalled, self.release = threading.Event(), threading.Event()

    def weight_offsets(self):
        return [start for name, start in self.downloads if name == "model.safetensors"]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub = self.server
        name = self.path.removeprefix(f"/{REPO}/resolve/{COMMIT}/")
        if hub.refusals:
            status, headers = hub.refusals.pop(0)
            self.reply(status, b"", headers=headers)
        elif self.path.startswith(f"/api/models/{REPO}"):
            siblings = [{"rfilename": file} for file in hub.files]
            self.reply(200, json.dumps({"id": REPO, "sha": COMMIT, "siblings": siblings}).encode())
        elif name in hub.files:
            self.send_file(name)
        else:
            self.reply(404, b"")

    def do_HEAD(self):
        self.do_GET()

    def send_file(self, name):
        hub, body = self.server, self.server.files[name]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        etag, fault = hashlib.sha1(body).hexdigest(), None
        if not name.endswith(".json"):
            etag = hashlib.sha256(body).hexdigest()
            fault = hub.faults.pop(0) if hub.faults and self.command == "GET" else None
        if self.command == "GET":
            hub.downloads.append((name, start))
        if isinstance(fault, int):
            self.reply(fault, b"")
            return
        if fault == "corrupt":
            body = body[:-1] + bytes([body[-1] ^ 1])
        if fault == "restart":
            start = 0
        self.reply(206 if start else 200, body[start:], etag, fault)

    def reply(self, status, body, etag="", fault=None, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{etag}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "HEAD":
            return
        self.wfile.write(body[: len(body) // 2])
        if fault == "stall":
            self.server.stalled.set()
            self.server.release.wait(120)
        if fault != "cut":
            self.wfile.write(body[len(body) // 2 :])
