"""Chat models that run on this machine: `local:` and `hf:`."""
