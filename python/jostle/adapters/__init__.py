"""The built-in targets. Each is an adapter, NAME.py, and its manifest, NAME.toml."""
