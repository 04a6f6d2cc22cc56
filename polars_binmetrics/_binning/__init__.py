"""Cutting values into bins: quantiles, edges, named intervals, calendar periods and histograms."""
