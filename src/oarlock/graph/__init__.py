"""Graphs: their passes, their text, their execution and traced functions."""
