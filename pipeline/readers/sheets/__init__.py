"""Spreadsheets and data frames, whose columns declare no types. They can be written back."""
