"""Products, and linear algebra on LAPACK, which takes stacks of matrices.

Gradients are written with ops, so they have every order. For complex input they hold the slopes
along the real and the imaginary part.
"""
