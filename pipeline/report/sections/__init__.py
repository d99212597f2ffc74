"""The report's sections. Each turns a `Study` into blocks."""
