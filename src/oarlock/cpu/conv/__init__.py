"""Convolution: a file for each method, and the choice among them."""
