"""Groups of ranks, and the calls that move tensors and objects among them."""
