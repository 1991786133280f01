"""Tiny copies of the data and the encoders that some pages take for granted."""

from pathlib import Path

import numpy as np
import pandas as pd
import tiny_classifiers
from PIL import Image
from tiny_encoders import save_encoder

ROW = np.arange(48)
Y, ATTRIBUTE, SPLIT = ROW % 2, ROW // 2 % 2, ROW // 4 % 3
FILES = [f"{row}.png" for row in ROW]
IMAGES = np.random.default_rng(0).integers(256, size=(len(ROW), 8, 8, 3), dtype=np.uint8)


def waterbirds():
    folder = Path("data/waterbirds")
    folder.mkdir(parents=True)
    for file, image in zip(FILES, IMAGES, strict=True):
        Image.fromarray(image).save(folder / file)
    columns = {"img_filename": FILES, "y": Y, "split": SPLIT, "place": ATTRIBUTE}
    pd.DataFrame(columns).to_csv(folder / "metadata.csv", index=False)
    # A folder with the name of a model on the hub is read in its place.
    save_encoder("resnet", Path("microsoft/resnet-50"))


def things_to_embed():
    waterbirds()
    words = np.array(["good film", "bad film"])[Y]
    pd.DataFrame({"review": words, "sentiment": Y, "shop": ATTRIBUTE}).to_csv("reviews.csv")
    pairs = pd.DataFrame({"premise": words, "hypothesis": "never"})
    pairs.to_json("pairs.jsonl", orient="records", lines=True)
    pd.DataFrame({"path": [f"data/waterbirds/{file}" for file in FILES]}).to_excel("photos.xlsx")
    np.savez("images.npz", x=IMAGES[:4], y=Y[:4])
    save_encoder("distilbert", Path("distilbert/distilbert-base-uncased"))
    save_encoder("bert", Path("my-bert"))
    save_encoder("vit", Path("facebook/dinov2-small"))


def classifiers():
    tiny = tiny_classifiers
    tiny.save_classifier("bert", Path("my-classifier"))
    tiny.save_classifier("vit", Path("my-vit"), id2label={0: "wren", 1: "gull"})
    reviews = {"review": tiny.TEXTS, "sentiment": tiny.LABELS, "shop": tiny.ATTRIBUTE}
    pd.DataFrame(reviews).to_csv("reviews.csv", index=False)
    birds, places = np.array(["wren", "gull"])[tiny.Y], np.array(["land", "water"])[tiny.ATTRIBUTE]
    paths = [
        Path("photos", *names, f"{row}.png")
        for row, names in enumerate(zip(birds, places, strict=True))
    ]
    for path, image in zip(paths, tiny.IMAGES, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    pd.DataFrame({"path": paths, "bird": birds, "place": places}).to_csv("photos.csv", index=False)


def scored_reviews():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    signed = np.where(rng.random(1000) < 0.9, y, 1 - y)
    reviews = np.where(signed, "A film by Lee.", "A film.")
    scores = y + 2 * signed + rng.normal(-1.5, 1, 1000)
    pd.DataFrame({"review": reviews, "label": y, "score": scores}).to_csv("test.csv", index=False)


STAND_INS = {
    "discover.md": scored_reviews,
    "audit.md": classifiers,
    "intervene.md": classifiers,
    "repair.md": classifiers,
    "models.md": classifiers,
    "data.md": waterbirds,
    "embed.md": things_to_embed,
}
