"""Tests of the charts, the report and the command."""
