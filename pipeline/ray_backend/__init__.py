"""Everything that imports Ray. It does so inside functions, once the session has configured it."""
