"""Audits: metrics, intervals and tests over many slices of a whole frame."""
