"""YAML and JSON as kubectl reads them, a piece at a time."""
