"""The command line. A command parses, calls the library and prints.

The library and rich are imported only when a command runs, so that `--help` answers at once.
"""
