"""An HTTP server whose behaviour is one function."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def serving(respond):
    """Yields its port. `respond` gets each GET or HEAD request, and calls its `answer`."""

    class Request(BaseHTTPRequestHandler):
        def do_GET(self):
            respond(self)

        do_HEAD = do_GET

        def answer(self, status, body=b"", headers=None):
            self.send_response(status)
            for name, value in {"content-length": len(body), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
