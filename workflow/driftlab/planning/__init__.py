"""Choosing the land to protect or restore."""
