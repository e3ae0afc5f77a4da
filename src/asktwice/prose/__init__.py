"""Pure functions on what a model wrote: its thinking, its wrapping, its words and its verdicts."""
