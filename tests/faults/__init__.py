"""The real controllers under crashes, a bad view of the world, a bad cluster and bad input."""
