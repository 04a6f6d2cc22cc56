"""Speed, memory and error rates, measured beside other libraries."""
