"""The scale benchmark: a real control plane, nodes simulated by kwok, and the operator against two yardsticks."""
