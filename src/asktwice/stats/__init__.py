"""Pure statistics. Import from the submodules: nothing is loaded here, so that `ask` starts quickly."""
