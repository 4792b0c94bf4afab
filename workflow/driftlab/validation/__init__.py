"""Checks of the engines against exact theory, each other and published results."""
