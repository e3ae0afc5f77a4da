"""What holds claims against their sources, or against a model's own knowledge."""
