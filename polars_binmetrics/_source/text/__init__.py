"""Files whose cells have no types: CSV, TSV, NDJSON and worksheets."""
