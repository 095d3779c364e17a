"""Dtypes, places, `Tensor`, and the dispatch of an op to a mode or a kernel."""
