"""A study holds checked rows and their slices, and answers the audits' questions about them."""
