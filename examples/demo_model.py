"""Stands in for your application's model, so that the guides need no key.

`python examples/demo_model.py 8080` answers every chat with summary.md, which has a wrong dose.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REPLY = Path(__file__).with_name("summary.md").read_text(encoding="utf-8").strip()


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
        reply = {"id": "demo", "object": "chat.completion", "created": 0, "model": request["model"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Chat)
print(f"The demo model is at http://127.0.0.1:{server.server_port}/v1", flush=True)
server.serve_forever()
