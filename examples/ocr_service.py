"""Read documents over HTTP: POST an image, and get its lines of text as JSON."""

import argparse
import json
import queue
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidocr_paddle import RapidOCR
from rapidocr_paddle.utils import LoadImageError

LARGEST = 20 << 20  # bytes of a request
readers = queue.Queue()  # RapidOCR keeps a page's state, so each reads one at a time


def warm(reader):
    """Read pages of the usual kinds, so that no request waits for a kernel to compile."""
    for size in (480, 320), (1240, 1754):
        page = Image.new("RGB", size, "white")
        text = "\n".join("Total due " * words for words in (1, 2, 3) * 3)
        ImageDraw.Draw(page).text((20, 20), text, "black", ImageFont.load_default(24))
        reader(np.asarray(page))
    return reader


def read(image):
    reader = readers.get()
    try:
        lines, _ = reader(image)
    finally:
        readers.put(reader)
    return [{"text": text, "score": float(score), "box": box} for box, text, score in lines or []]


class Handler(BaseHTTPRequestHandler):
    timeout = 30  # seconds, for a client that stops sending

    def do_POST(self):
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > LARGEST:
            return self.send_error(413, f"Send an image of at most {LARGEST} bytes.")
        try:
            body = json.dumps(read(self.rfile.read(int(length)))).encode()
        except (LoadImageError, OSError, Image.DecompressionBombError):
            return self.send_error(400, "The body is not an image that can be read.")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--readers", type=int, default=1, help="pages that are read at once")
    parser.add_argument("--warm", action="store_true", help="only fill the cache")
    args = parser.parse_args()
    if args.readers < 1:
        parser.error("--readers must be at least 1")
    for _ in range(args.readers):
        readers.put(warm(RapidOCR()))
    if not args.warm:
        server = ThreadingHTTPServer((args.host, args.port), Handler)
        print(f"Listening on port {server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
