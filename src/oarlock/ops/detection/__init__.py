"""The ops of object detection. They appear under `paddle.vision.ops`."""
