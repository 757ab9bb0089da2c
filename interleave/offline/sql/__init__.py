"""The fold in bulk, as SQL."""
