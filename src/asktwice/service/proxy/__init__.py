"""`serve --proxy`: a request goes upstream as it came, and its reply returns with a verdict."""
