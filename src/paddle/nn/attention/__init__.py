"""Hints about the kernel of `scaled_dot_product_attention`."""

from paddle.nn.attention.sdpa import SDPBackend, _cur_sdpa_kernel_backends, sdpa_kernel

__all__ = ["SDPBackend", "sdpa_kernel"]
