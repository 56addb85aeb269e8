"""How long each finding has stood, and when it is due."""
