"""From paths, globs and folders to one typed table."""
