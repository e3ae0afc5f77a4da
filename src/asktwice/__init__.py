"""Tells you when not to trust a language model's answer to a medical question."""
