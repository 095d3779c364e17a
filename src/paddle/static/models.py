"""Saving and loading a Program for inference."""
