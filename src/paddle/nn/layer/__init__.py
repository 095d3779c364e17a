"""Layers, one module for each family. Use them from `paddle.nn`."""
