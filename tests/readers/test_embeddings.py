from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

from shortcutlab._core.errors import InputError
from shortcutlab.readers.embeddings import read_embeddings
from shortcutlab.readers.tables import read_table

E = np.random.default_rng(0).integers(-40, 40, (5, 12)).astype(np.float32) / 4
Y = np.arange(5) % 2
WIDE = pd.DataFrame(E).add_prefix("emb_")

WRITERS = {
    "e.npy": lambda name: np.save(name, E.astype(np.float16)),
    "pooled.npy": lambda name: np.save(name, E[:, :, None, None]),
    "e.npz": lambda name: np.savez_compressed(name, anything=E, y=Y),
    "usual.npz": lambda name: np.savez(name, logits=E[:, :2], embeddings=E),
    "key.npz:b": lambda name: np.savez(name, a=-E, b=E),
    "e.safetensors": lambda name: safetensors.numpy.save_file({"e": E, "y": Y}, name),
    "index.csv": lambda name: pd.DataFrame(E).to_csv(name),
    "bare.csv": lambda name: np.savetxt(name, E, delimiter=","),
    "bare.txt": lambda name: np.savetxt(name, E),
    "european.csv": lambda name: WIDE.to_csv(name, sep=";", decimal=",", index=False),
    "wide.parquet:EMB_*": lambda name: WIDE.assign(label=Y).to_parquet(name),
    "lists.parquet": lambda name: pd.DataFrame({"id": Y, "e": list(E)}).to_parquet(name),
}


@pytest.mark.parametrize("source", WRITERS)
def test_every_format_gives_the_same_matrix(source):
    WRITERS[source](source.partition(":")[0])
    assert_array_equal(read_embeddings(source), E, strict=True)


def test_tensors():
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    tensor = torch.tensor(E, requires_grad=True)
    for content in (tensor, {"e": tensor, "y": torch.tensor(Y), "step": 3}, list(tensor.split(2))):
        torch.save(content, "e.pt")
        assert_array_equal(read_embeddings("e.pt"), E)
    save_file({"e": tensor.detach().bfloat16()}, "e.safetensors")
    assert_array_equal(read_embeddings("e.safetensors"), E)
    Path("short.pt").write_bytes(Path("e.pt").read_bytes()[:200])
    with pytest.raises(InputError, match=r"short\.pt is truncated"):
        read_embeddings("short.pt")
    torch.save(torch.nn.Linear(2, 2), "model.pt")
    with pytest.raises(InputError, match="never unpickled"):
        read_embeddings("model.pt")


def test_columns_of_the_table_are_taken_in_natural_order():
    table = WIDE[sorted(WIDE, reverse=True)].assign(label=Y)
    assert_array_equal(read_embeddings("emb_*", table=table), E)
    assert_array_equal(read_embeddings("emb_3, emb_1", table=table), E[:, [3, 1]])


@pytest.mark.parametrize("name", ["t.jsonl", "t.csv", "t.parquet"])
def test_a_column_of_lists(name):
    table = pd.DataFrame({"label": Y, "vector": E.tolist()})
    table.to_json("t.jsonl", orient="records", lines=True)
    table.to_csv("t.csv")
    table.to_parquet("t.parquet")
    assert_array_equal(read_embeddings("vector", table=read_table(name)), E)


@pytest.mark.parametrize("name", ["e.npy", "e.npz", "e.safetensors"])
def test_a_truncated_file_is_named(name):
    WRITERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_embeddings(name)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("two.npz", "several arrays"),
        ("two.npz:frist", "Did you mean 'first'"),
        ("turned.npy", "12 rows, and the table has 5.*transposed"),
        ("objects.npy", "never unpickled"),
        ("gap.npy", "missing in 1 of 5 rows"),
        ("absent.npy", "There is no absent.npy"),
        ("leak.csv", "'label' may not be part"),
        ("feat_*", "No column matches"),
        ("word", "should hold numbers, but has 'a'"),
        ("cut", "abbreviated"),
    ],
)
def test_bad_embeddings_are_refused_with_the_cause(source, cause):
    np.savez("two.npz", first=E, second=E)
    np.save("turned.npy", E.T)
    np.save("objects.npy", E.astype(object))
    np.save("gap.npy", np.vstack([E[:4], E[4] * np.nan]))
    WIDE.assign(label=Y).to_csv("leak.csv", index=False)
    table = pd.DataFrame({"label": Y, "word": "a", "cut": "[0.1 0.2 ... 0.9]"})
    with pytest.raises(InputError, match=cause):
        read_embeddings(source, table=table)
