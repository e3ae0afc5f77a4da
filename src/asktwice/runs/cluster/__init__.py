"""Runs on Ray. Of these modules, only `executor` may be imported without the `ray` extra."""
