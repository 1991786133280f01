"""Count how often `audit` claims reliance, for simulated models that have none and that have some.

    python benchmarks/calibration.py [--models 200] [--first-seed 1000] [WORD]...

A word selects the rows whose names contain it. The test was developed on seeds below 1,000.
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np

import shortcutlab as sl


def skewed(rng, rows, strength, classes=2, values=2):
    """Return labels, and an attribute that follows them or else is uniform."""
    y = rng.integers(classes, size=rows)
    return y, np.where(rng.random(rows) < strength, y % values, rng.integers(values, size=rows))


def logits(rng, y, signal, classes=2):
    return np.reshape(signal, (-1, 1)) * np.eye(classes)[y] + rng.normal(size=(len(y), classes))


def leaning(scores, attribute, pull):
    """Add ``pull`` to the logit of the class that the attribute suggests."""
    return scores + pull * np.eye(scores.shape[1])[attribute % scores.shape[1]]


def plain(rng, pull=0.0):
    classes, values = rng.integers(2, 4, size=2)
    y, a = skewed(rng, rng.integers(1000, 3000), 0.7, classes, values)
    scores = logits(rng, y, rng.uniform(1, 2.5), classes)
    return {"y": y, "attribute": a, "scores": leaning(scores, a, pull)}


def subjects(rng, pull=0.0):
    """200 subjects of 10 rows, with one label and one value each, and most of the noise shared."""
    who = np.arange(2000) // 10
    y, a = skewed(rng, 200, 0.4)
    scores = 0.85 * logits(rng, y, 2)[who] + 0.5 * rng.normal(size=(2000, 2))
    scores = leaning(scores, a[who], pull)
    return {"y": y[who], "attribute": a[who], "scores": scores, "subjects": who}


def uneven_subjects(rng):
    """12 to 40 subjects of very different sizes, each with both labels and a bias of its own."""
    count = rng.integers(12, 41)
    who = np.repeat(np.arange(count), np.ceil(rng.lognormal(3.5, 1, count)).astype(int))
    share = rng.beta(0.5, 0.5, count) if rng.random() < 0.5 else np.arange(count) % 2
    y, a = rng.integers(2, size=len(who)), rng.random(len(who)) < share[who]
    scores = logits(rng, y, 2) + rng.normal(size=(count, 2))[who]
    return {"y": y, "attribute": a, "scores": scores, "subjects": who}


def harder(rng, classes=2, values=2):
    """The signal shrinks or the noise grows, with uneven classes and a bias towards common ones."""
    rows = rng.integers(2000, 6000) * (1 if classes == 2 else 3)
    shares = np.geomspace(1, rng.uniform(0.05, 0.4), classes)
    y = rng.choice(classes, rows, p=shares / shares.sum())
    a = np.where(
        rng.random(rows) < rng.uniform(0, 0.5), y % values, rng.integers(values, size=rows)
    )
    signal = rng.uniform(2, 4) * np.eye(classes)[y]
    noise, blur = rng.normal(size=(rows, classes)), a[:, None] / (values - 1)
    if rng.random() < 0.5:
        signal *= 1 - rng.uniform(0.2, 0.7) * blur
    else:
        noise *= 1 + rng.uniform(0.3, 1.5) * blur
    return {"y": y, "attribute": a, "scores": signal + noise + rng.uniform(0, 1) * np.log(shares)}


def mislabelled(rng, case, share):
    flipped = rng.random(len(case["y"])) < share
    return case | {"y": np.where(flipped, 1 - case["y"], case["y"]), "label_noise": share}


def wrong_labels(rng, share, pull=0.0):
    """A good model, and an attribute that agrees with the true label on 90% of the rows."""
    y, a = skewed(rng, 3000, 0.8)
    scores = leaning(logits(rng, y, rng.uniform(2, 5)), a, pull)
    return mislabelled(rng, {"y": y, "attribute": a, "scores": scores}, share)


def controlled(rng, pull=0.0):
    """The model reads a skewed measurement and a category, which both go with the attribute."""
    y, a = skewed(rng, 4000, 0.4)
    size = np.exp(0.8 * (y + a + rng.normal(size=4000)))
    kind = rng.binomial(3, 0.3 + 0.3 * a)
    scores = logits(rng, y, 1)
    scores[:, 1] += 2 * np.log(size) + 1.5 * (size > 3) + np.array([0, 1.5, 0.5, 2])[kind] - 3
    controls = {"size": size, "kind": kind.astype(str)}
    return {"y": y, "attribute": a, "scores": leaning(scores, a, pull), "controls": controls}


def many_attributes(rng):
    y = rng.integers(2, size=2000)
    columns = {f"a{n}": rng.random(2000) < 0.3 + rng.uniform(0, 0.4) * y for n in range(20)}
    return {"y": y, "attribute": columns, "scores": logits(rng, y, rng.uniform(1, 2.5))}


def one_class_of_200(rng):
    """Class 0 has no signal without its watermark."""
    y = rng.integers(200, size=20_000)
    mark = rng.random(len(y)) < np.where(y == 0, 0.8, 0.3)
    return {"y": y, "attribute": mark, "scores": logits(rng, y, 4.2 * (mark | (y > 0)), 200)}


def rare_positives(rng):
    """2% positives. The scores follow the site more than the label, but seldom pass 0.5."""
    site, y = rng.integers(2, size=20_000), (rng.random(20_000) < 0.02).astype(int)
    odds = 1.2 * y + 1.8 * site + 0.8 * rng.normal(size=20_000) - 5.2
    return {"y": y, "attribute": site, "scores": np.c_[0 * odds, odds]}


def false_positives(rng):
    """1% positives, of which 90% are found; 0.3% false positives at one site, 15% at the other."""
    site, y = rng.integers(2, size=20_000), (rng.random(20_000) < 0.01).astype(int)
    odds = np.where(y, 1.28, np.where(site, -1.04, -2.75)) + rng.normal(size=20_000)
    return {"y": y, "attribute": site, "scores": np.c_[0 * odds, odds]}


def pair(rng):
    """The model leans on a XOR b, so neither moves it alone."""
    y, a, b = rng.integers(2, size=(3, 2000))
    return {"y": y, "attribute": {"a": a, "b": b}, "scores": leaning(logits(rng, y, 2), a ^ b, 0.7)}


WITHOUT_RELIANCE = {
    "Plain": plain,
    "10 rows a subject": subjects,
    "Few, uneven subjects": uneven_subjects,
    "Harder rows, uneven classes": harder,
    "Harder rows, 10 uneven classes": partial(harder, classes=10),
    "Harder rows, in three grades": partial(harder, values=3),
    "1% wrong labels, declared": partial(wrong_labels, share=0.01),
    "5% wrong labels, declared": partial(wrong_labels, share=0.05),
    "Controlled legitimate features": controlled,
    "Controls and 5% wrong labels": lambda rng: mislabelled(rng, controlled(rng), 0.05),
    "20 attributes": many_attributes,
}
WITH_RELIANCE = {
    "An ordinary shortcut": partial(plain, pull=0.7),
    "One class of 200": one_class_of_200,
    "Rare positives": rare_positives,
    "50 times the false positives": false_positives,
    "A pair of attributes": pair,
    "A shortcut, 10 rows a subject": partial(subjects, pull=0.7),
    "A shortcut, 5% wrong labels declared": partial(wrong_labels, share=0.05, pull=1.5),
    "A shortcut, with controls": partial(controlled, pull=0.7),
}


def verdicts(simulate, seeds, scored):
    """Count the verdicts on one model for each seed, given its scores or its predictions alone."""
    found = Counter()
    for seed in seeds:
        case = simulate(np.random.default_rng(seed))
        if not scored:
            case["predictions"] = case.pop("scores").argmax(axis=1)
        found[sl.audit(**case).verdict] += 1
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.models)
    for title, rows in (("No reliance", WITHOUT_RELIANCE), ("Reliance", WITH_RELIANCE)):
        print(f"\n| {title} | Predictions: claimed | Cleared | Scores: claimed | Cleared |")
        print("|---|---|---|---|---|")
        for name, simulate in rows.items():
            if any(word in name for word in options.words):
                counts = [verdicts(simulate, seeds, scored) for scored in (False, True)]
                shares = [
                    n[word] / len(seeds) for n in counts for word in ("relies", "no_reliance")
                ]
                print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
