"""Ways to retrain a last layer on frozen embeddings, as functions of plain arrays.

Embeddings have shape (rows, units), and labels are codes 0…K−1. ``cells`` are integers that say
which rows belong together: ``y`` for classes, or ``y * values + attribute`` for groups. A function
sees group labels only if its caller puts them in ``cells`` or in a `Selection`. Each returns a
`TunedHead` for the raw embeddings, with its scaling folded in and the settings that it chose;
`group_free` returns one, if it finds a shortcut, beside the groups that it inferred.
"""

from shortcutlab.methods.heads.finetune import afr, self_finetune
from shortcutlab.methods.heads.parts import Selection, TunedHead
from shortcutlab.methods.heads.retrain import balanced_retrain, dfr, weighted_dfr
from shortcutlab.methods.heads.unlabelled import group_free
from shortcutlab.stats.groups import stratified_folds

__all__ = [
    "Selection",
    "TunedHead",
    "afr",
    "balanced_retrain",
    "dfr",
    "group_free",
    "self_finetune",
    "stratified_folds",
    "weighted_dfr",
]
