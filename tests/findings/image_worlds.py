"""As `worlds`, for the claims on images and benchmarks."""

from findings.worlds import arm, finals

GUESSES = ("errors", "clusters", "loss")


def shortcut_first(*names):
    first = {"spurious": [0, 1, 0.9], "core": [0, 0, 0.1], "decoded_core": [0, 0.5]}
    last = {"spurious": [0, 0.1, 0], "core": [0, 0.5], "decoded_core": [0, 0.3]}
    return lambda true: {name: arm(**first if true else last) for name in names}


def ranked(*names):
    """The final core correlation falls along ``names``, or else rises."""
    return lambda true: finals(
        {name: 0.9 - 0.15 * rank for rank, name in enumerate(names[:: 1 if true else -1])}
    )


def pretrained_resists(true):
    """The robust network loses more core all the same, since it has more to lose."""
    robust, frail = ("pretrained", "random")[:: 1 if true else -1]
    return {
        f"{robust}, strength 0.5": arm(core=0.9, spurious=0),
        f"{robust}, strength 0.95": arm(core=0.5, spurious=[0, 0.4]),
        f"{frail}, strength 0.5": arm(core=0.3, spurious=0),
        f"{frail}, strength 0.95": arm(core=0.02, spurious=[0, 0.9]),
    }


def birds_resist(true):
    robust, frail = arm(core=0.7, spurious=0.3), arm(core=0.05, spurious=0.7)
    starts = {"pretrained": robust if true else frail, "random": frail if true else robust}
    return {**starts, "pretrained, strength 0.5": arm(core=0.8)}


def apart(name):
    def world(true):
        share = 0.03 if true else 0.6
        metrics = {f"shared_share{end}": share for end in ("", "_half", "_double")}
        metrics |= {"sparse_share": share, "chance_share": 0.95}
        return {name: arm(decoded_core=0.8, decoded_spurious=0.9, **metrics)}

    return world


def minority(name, *, found):
    def world(true):
        scores = [0.1, 0.95 if found == true else 0.3, 0.1]
        metrics = {f"{g}_{s}": scores for g in GUESSES for s in ("jaccard", "containment")}
        runs = arm(spurious=scores, core=0.4, decoded_spurious=0.95, **metrics)
        return {name: runs, "strength 0.5": arm(core=0.7)}

    return world


def methods_fail(true):
    guesses = dict.fromkeys(["CE", "KL", "JTT", "SPARE"], 0.3 if true else 0.7)
    erm = arm(core=0.5, decoded_core=0.6 if true else 0.4)
    return {**finals({"strength 0.5": 0.8, **guesses}), "erm": erm}


def pretraining(true):
    better, worse = ("pretrained", "random")[:: 1 if true else -1]
    return {
        better: arm(core=0.8, decoded_core=[0.8, 0.9]),
        worse: arm(core=0.1, decoded_core=[0.1, 0.4]),
    }


WORLDS = {
    "dynamics-domino": shortcut_first("strength 0.9"),
    "dynamics-domino-difficulty": ranked("Fashion dress/coat", "MNIST 7/9", "strength 0.95"),
    "dynamics-domino-strength": ranked(*(f"strength {s}" for s in (0.5, 0.8, 0.9, 0.95, 0.99))),
    "dynamics-domino-pretrained": pretrained_resists,
    "dynamics-hard-domino": ranked("strength 0.5", "erm"),
    "subnetworks-domino": apart("pretrained, strength 0.95"),
    "inference-domino": minority("strength 0.95", found=True),
    "inference-coloured-mnist": minority("erm", found=True),
    "inference-hard-domino": minority("erm", found=False),
    "methods-hard-domino": methods_fail,
    "waterbirds-optimisers": shortcut_first("pretrained", "momentum 0.9, no decay"),
    "waterbirds-strength": birds_resist,
    "inference-waterbirds": minority("pretrained", found=True),
    **{
        f"pretraining-{name}": pretraining
        for name in ("waterbirds", "celeba", "multinli", "civilcomments")
    },
    "subnetworks-waterbirds": apart("pretrained"),
    "subnetworks-celeba": apart("pretrained"),
}
