"""Checkpoints that do not depend on how tensors are spread over ranks."""
