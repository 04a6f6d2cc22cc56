"""A prepared study: checked rows, their slices, and answers to questions about them."""
