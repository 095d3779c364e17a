"""Functions for the op types whose arguments or results differ from those of a public op."""
