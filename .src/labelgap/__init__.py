"""Multi-label learning when many labels are unknown."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
