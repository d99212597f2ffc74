"""Multi-label metrics that skip unknown cells: `NAME(Y_true, scores_or_predictions)`."""

# Metrics are listed in the order of their import.
# isort: off
from labelgap.algorithms.metrics.from_scores import (
    one_error as one_error,
    coverage as coverage,
    ranking_loss as ranking_loss,
    average_precision as average_precision,
    micro_auc as micro_auc,
    macro_auc as macro_auc,
    precision_at_k as precision_at_k,
    ndcg_at_k as ndcg_at_k,
)
from labelgap.algorithms.metrics.from_predictions import (
    subset_accuracy as subset_accuracy,
    hamming_loss as hamming_loss,
    example_accuracy as example_accuracy,
    example_precision as example_precision,
    example_recall as example_recall,
    example_f1 as example_f1,
    micro_accuracy as micro_accuracy,
    micro_precision as micro_precision,
    micro_recall as micro_recall,
    micro_f1 as micro_f1,
    macro_accuracy as macro_accuracy,
    macro_precision as macro_precision,
    macro_recall as macro_recall,
    macro_f1 as macro_f1,
)
from labelgap.algorithms.metrics.registry import METRICS as METRICS, Metric as Metric
from labelgap.algorithms.metrics.summary import (
    evaluate as evaluate,
    per_label as per_label,
    recovery as recovery,
)
