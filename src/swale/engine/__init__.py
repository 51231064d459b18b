"""The loop that runs graphs, with one small module for each of its chores."""
