"""The kernel language, vector maths and fused expressions, for every back end."""
