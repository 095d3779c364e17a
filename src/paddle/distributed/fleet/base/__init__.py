"""The strategy of a job, and the grid of its ranks."""
