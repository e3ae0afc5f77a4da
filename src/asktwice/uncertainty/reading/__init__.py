"""Reads which option a reply chooses, and which part of it explains that choice."""
