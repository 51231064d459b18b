"""Calling a Python function as an attempt."""
