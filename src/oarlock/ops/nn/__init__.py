"""The ops of neural networks. They appear under `paddle.nn.functional`."""
