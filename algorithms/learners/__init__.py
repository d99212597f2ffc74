"""One module per learning method. A class listed in __init__.pyi is known to sweeps by name."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
