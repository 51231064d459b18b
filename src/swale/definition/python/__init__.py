"""Graphs that are written in Python."""
