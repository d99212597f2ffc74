"""Multi-label learning when many labels are unknown."""

import lazy_loader

from labelgap.algorithms import learners as _learners

# The names load on first use, so the command line starts at once. Checkers read __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["pipeline"],
    submod_attrs={
        "algorithms": ["metrics"],
        "algorithms.base": ["EmptyLabelWarning", "Learner"],
        "algorithms.labels": ["from_signed"],
        "algorithms.learners": _learners.__all__,
        "algorithms.masking": ["hide_labels"],
        "algorithms.resampling": ["MLSMOTE"],
        "algorithms.splits": ["MultilabelKFold"],
    },
)
