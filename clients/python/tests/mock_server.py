import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def mock(test, answer):
    """Serves for the length of a test. `answer` gives a status and a body, or None to break the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if answered := answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0)))):
                self.send_response(answered[0])
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answered[1]).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"
