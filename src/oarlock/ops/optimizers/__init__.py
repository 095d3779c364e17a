"""The optimizers' update rules, and the op types that apply them."""
