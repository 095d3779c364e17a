"""Models from a repository's `hubconf.py`, and weights from an address."""

from paddle.hapi.hub import help, list, load, load_state_dict_from_url

__all__ = ["help", "list", "load", "load_state_dict_from_url"]
