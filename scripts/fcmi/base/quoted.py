"""The bound to quote, which summaries, studies, comparisons, reports and default figures show."""

QUOTED = "binary_js", "conditional"
"""Its name and scope. It is always the same, as the least of many estimates would be biased."""
