"""The report on a sweep: one page, and its tables and figures as files."""
