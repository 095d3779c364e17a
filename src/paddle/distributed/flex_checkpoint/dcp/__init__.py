"""Saving and loading sharded checkpoints."""
