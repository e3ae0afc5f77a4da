"""The types, protocols and errors that every package shares."""
