"""Tests of the project as a whole: its docs, layers and public surface."""
