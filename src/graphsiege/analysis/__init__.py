"""Statistics, tables, figures and reports. Nothing here trains."""
