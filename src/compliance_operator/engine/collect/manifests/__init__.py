"""Manifests that are not applied yet: finding, rendering and reading them."""
