"""The store in a local directory."""
