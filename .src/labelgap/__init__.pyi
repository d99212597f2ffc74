from . import pipeline as pipeline
from .algorithms import metrics as metrics
from .algorithms.base import EmptyLabelWarning as EmptyLabelWarning
from .algorithms.base import Learner as Learner
from .algorithms.labels import from_signed as from_signed
from .algorithms.learners import *  # noqa: F403
from .algorithms.masking import hide_labels as hide_labels
from .algorithms.resampling import MLSMOTE as MLSMOTE
from .algorithms.splits import MultilabelKFold as MultilabelKFold
