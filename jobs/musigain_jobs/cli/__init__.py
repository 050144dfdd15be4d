"""The command line: flags in, and messages, tables and an exit status out."""
