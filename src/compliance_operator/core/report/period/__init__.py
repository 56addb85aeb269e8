"""Many runs of one scan: what held, what did not, and what nobody looked at."""
