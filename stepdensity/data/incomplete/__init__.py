"""Values that are only partly known: censored, truncated, or measured with error."""
