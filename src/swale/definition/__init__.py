"""From a TOML file or a `Dag` to a checked `Graph`, and the templates in its params."""
