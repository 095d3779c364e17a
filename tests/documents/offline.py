"""What the two scripts beside this one share."""

import os
import sys

import cv2
import numpy as np


def go_offline(home):
    """Give PaddleX a cache of its own, and fail where it would download a missing model."""

    def refuse(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo"):
            raise OSError(f"these tests stay offline, and refuse {event}{arguments}")

    os.environ["PADDLE_PDX_CACHE_HOME"] = str(home)
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    sys.addaudithook(refuse)


def draw_page():
    """A title, a table and a formula. The paper has grain, so that no two places tie."""
    page = np.random.default_rng(0).integers(235, 245, (192, 256, 3), "uint8")
    lines = {"Boat stores": 36, "Oars   2": 92, "Rope  30": 120, "v = s / t": 172}
    for line, height in lines.items():
        cv2.putText(page, line, (30, height), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (20, 20, 20), 2)
    cv2.rectangle(page, (20, 68), (180, 130), (60, 60, 60))
    return page
