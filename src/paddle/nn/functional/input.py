"""Turning ids into vectors."""

from oarlock.ops.nn.embedding import embedding, embedding_renorm_, one_hot
