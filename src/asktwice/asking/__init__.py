"""Putting questions to chat models, for the checkers and the paper's methods alike."""
