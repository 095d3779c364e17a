"""Dtypes, places, tensors, dispatch, tracing and the autograd tape."""
