"""The back end for NVIDIA GPUs. Only `presence` can be imported without CuPy."""
