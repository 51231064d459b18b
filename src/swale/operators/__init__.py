"""Doing one attempt."""
