"""Curves, tables and threshold choice: what a sweep gives besides a scalar."""
