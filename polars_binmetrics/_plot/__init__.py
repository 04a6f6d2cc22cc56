"""Draw Altair charts of what the expressions and audits compute.

Users' text reaches a chart only as data or as a plain title. Field names and Vega expressions are
ours, because Vega reads dots, brackets and quotes in them as syntax.
"""
