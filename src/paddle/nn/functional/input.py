"""Turning ids into vectors."""

from oarlock.ops.nn.lookup import embedding, embedding_renorm_, one_hot
