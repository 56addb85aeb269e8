"""The scan controller: gather what is there, decide in pure functions, apply."""
