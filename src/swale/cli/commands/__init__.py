"""One module for each command. Only that of the command which was typed is imported."""
