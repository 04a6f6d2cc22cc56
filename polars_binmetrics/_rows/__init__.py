"""From the caller's arguments to checked rows: dtypes, bad values and the one null mask."""
