"""Reports: one model of a run, and the formats that it is written in."""
