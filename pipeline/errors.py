"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file, spec or option is wrong. The message names the file, the place and the cause."""
