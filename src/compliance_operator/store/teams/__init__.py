"""What a team may read of a run: making its copy, and reading that back."""
