"""The command line: it parses and renders, and nothing else."""
