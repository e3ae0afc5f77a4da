"""Chat and NLI backends, and their cache."""
