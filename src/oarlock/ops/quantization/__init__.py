"""Quantisation, computed in floats."""
