"""The `rwo` command: parse, call the library, print."""
