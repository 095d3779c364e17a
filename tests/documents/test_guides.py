"""The scripts of the guides that use RapidOCR, on PP-OCRv4's published weights."""

import http.client
import io
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def env(tmp_path):
    own = {"PYTHONPATH": os.environ["PADDLEOCR_PACKAGES"], "OARLOCK_CACHE_DIR": tmp_path / "cache"}
    return os.environ | own


def post(port, body, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/", body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def page(text):
    image = Image.new("RGB", (480, 320), "white")
    ImageDraw.Draw(image).text((30, 30), text, "black", ImageFont.load_default(40))
    image.save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_the_service_starts_from_its_cache_and_reads_pages_at_once(env):
    command = [sys.executable, EXAMPLES / "ocr_service.py"]
    subprocess.run([*command, "--warm"], env=env, check=True)
    warmed = set(env["OARLOCK_CACHE_DIR"].rglob("*"))
    with subprocess.Popen([*command, "--port=0", "--readers=2"], env=env, stdout=-1) as server:
        try:
            port = int(server.stdout.readline().split()[-1])
            assert set(env["OARLOCK_CACHE_DIR"].rglob("*")) == warmed
            texts = [f"Invoice{number}" for number in range(2041, 2045)]
            with ThreadPoolExecutor(4) as clients:
                answers = list(clients.map(lambda text: post(port, page(text))[1], texts))
            assert [json.loads(answer)[0]["text"] for answer in answers] == texts
            assert post(port, b"not an image")[0] == 400
            assert post(port, b"", **{"Content-Length": str(1 << 30)})[0] == 413
        finally:
            server.kill()


def test_the_detector_learns_to_pass_over_stamps(env, tmp_path):
    command = [sys.executable, EXAMPLES / "fine_tune_detector.py", tmp_path]
    output = subprocess.check_output(command, env=env, text=True)
    _, stamps_before, text, stamps = map(int, re.findall(r"(\d+)%", output))
    assert stamps_before > 70 and text > 80 and stamps < 10, output
