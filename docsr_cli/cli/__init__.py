"""The command line: a file for each subcommand, shared options, progress and reports."""
