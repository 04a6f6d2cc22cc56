"""Cutting values into bins: quantiles, edges, calendar periods and histograms."""
