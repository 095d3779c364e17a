"""Layers whose work is spread over ranks."""
