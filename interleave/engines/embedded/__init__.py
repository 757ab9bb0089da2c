"""A catalogue file, searched in this process."""
