import gzip
import os
import pickle
import struct
import tarfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from shortcutlab._core.errors import InputError
from shortcutlab.readers.images import has_test_split, read_images
from shortcutlab.readers.pictures import open_picture

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (6, 5, 7), dtype=np.uint8)
COLOUR = RNG.integers(0, 256, (6, 32, 32, 3), dtype=np.uint8)
Y = np.array([1, 9, 1, 9, 3, 3], np.uint8)
FASHION = Path("/usr/share/datasets/fashion-mnist")


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)


def put_idx(folder, prefix, rows, suffix="", mark="-"):
    for role, array in (("images", GREY[rows]), ("labels", Y[rows])):
        data = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
        name = f"{folder}/{prefix}-{role}{mark}idx{array.ndim}-ubyte{suffix}"
        put(name, gzip.compress(data) if suffix else data)


def cifar_batch(rows, form):
    flat = COLOUR[rows].transpose(0, 3, 1, 2).reshape(-1, 3072)
    if form == "binary":
        return np.column_stack([Y[rows], flat]).tobytes()
    return pickle.dumps({b"data": flat, b"labels": Y[rows].tolist()}, protocol=form)


def put_picture(path, image, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


def labels(images):
    return [images.class_names[code] for code in images.y]


@pytest.mark.parametrize("source", ["root", "root/MNIST", "root/MNIST/raw"])
@pytest.mark.parametrize(("suffix", "mark"), [("", "-"), (".gz", "-"), ("", ".")])
def test_idx_is_read_from_each_level_of_a_download_folder(source, suffix, mark):
    put_idx("root/MNIST/raw", "train", slice(4), suffix, mark)
    put_idx("root/MNIST/raw", "t10k", slice(4, 6), suffix, mark)
    assert has_test_split(source)
    assert_array_equal(read_images(source).x[..., 0], GREY[:4])
    assert labels(read_images(source)) == ["1", "9", "1", "9"]
    assert_array_equal(read_images(source, split="test").x[..., 0], GREY[4:])


def test_one_idx_file_is_a_set_with_no_test_split():
    put_idx("FashionMNIST/raw", "t10k", slice(2))
    source = "FashionMNIST/raw/t10k-images-idx3-ubyte"
    assert labels(read_images(source)) == ["Trouser", "Ankle boot"]
    assert not has_test_split(source)
    with pytest.raises(InputError, match="no test split"):
        read_images(source, split="test")


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("kept", [6, -9])
def test_a_truncated_idx_file_is_named(suffix, kept):
    put_idx("set", "train", slice(6), suffix)
    path = Path(f"set/train-images-idx3-ubyte{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{path.name} is truncated"):
        read_images("set")


def test_idx_labels_must_be_there_and_match():
    put_idx("a", "train", slice(6))
    put_idx("b", "train", slice(4))
    Path("b/train-labels-idx1-ubyte").replace("a/train-labels-idx1-ubyte")
    with pytest.raises(InputError, match=r"train-labels-idx1-ubyte.*6 images but 4 labels"):
        read_images("a")
    with pytest.raises(InputError, match="needs train-labels-idx1-ubyte"):
        read_images("b")


def test_a_root_with_two_sets_is_ambiguous():
    put_idx("root/MNIST/raw", "train", slice(4))
    put("root/cifar-10-batches-py/data_batch_1", cifar_batch(slice(2), 2))
    with pytest.raises(InputError, match="several image sets"):
        read_images("root")


@pytest.mark.parametrize("source", ["root", "root/batches", "cifar.tar.gz"])
@pytest.mark.parametrize("form", ["binary", 2, 4, 5])
@pytest.mark.filterwarnings("ignore:.*lacks data_batch_3")
def test_cifar_10(source, form):
    suffix = ".bin" if form == "binary" else ""
    for at, name in enumerate(["data_batch_1", "data_batch_2", "test_batch"]):
        put(f"root/batches/{name}{suffix}", cifar_batch(slice(2 * at, 2 * at + 2), form))
    with tarfile.open("cifar.tar.gz", "w:gz") as archive:
        archive.add("root/batches")
    assert_array_equal(read_images(source).x, COLOUR[:4])
    assert labels(read_images(source)) == ["automobile", "truck"] * 2
    assert_array_equal(read_images(source, split="test").x, COLOUR[4:])


def test_cifar_100_uses_the_fine_labels_and_their_names():
    flat, names = COLOUR.transpose(0, 3, 1, 2).reshape(6, -1), [f"c{n}" for n in range(100)]
    put("bin/train.bin", np.column_stack([0 * Y, Y, flat]).tobytes())
    put("bin/fine_label_names.txt", "\n".join(names).encode())
    put("py/train", pickle.dumps({"data": flat, "fine_labels": list(Y), "coarse_labels": [0] * 6}))
    put("py/meta", pickle.dumps({"fine_label_names": names}))
    for source in ("bin", "py", "py/train"):
        assert_array_equal(read_images(source).x, COLOUR)
        assert labels(read_images(source)) == [f"c{n}" for n in Y]


def test_a_pickle_cannot_run_anything():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    put("data_batch_1", pickle.dumps({"data": MakesAFolder()}))
    with pytest.raises(InputError, match="Only NumPy arrays"):
        read_images("data_batch_1")
    assert not Path("made").exists()


@pytest.mark.parametrize(("name", "form"), [("data_batch_1.bin", "binary"), ("data_batch_1", 2)])
def test_a_truncated_cifar_batch_is_named(name, form):
    put(f"set/{name}", cifar_batch(slice(4), form)[:5000])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_images("set")


@pytest.mark.parametrize("source", ["set", "set.tar"])
def test_a_lost_last_cifar_batch_is_noticed(source):
    def pack(batch):
        put("set/data_batch_1.bin", batch)
        with tarfile.open("set.tar", "w") as archive:
            archive.add("set")

    pack(bytes(10_000 * 3073))
    with pytest.raises(InputError, match="lacks data_batch_2"):
        read_images(source)
    assert len(read_images("set/data_batch_1.bin")) == 10_000
    pack(cifar_batch(slice(2), "binary"))
    with pytest.warns(UserWarning, match="lacks data_batch_2"):
        assert len(read_images(source)) == 2


def test_a_lost_cifar_test_batch_is_noticed():
    for number in range(1, 6):
        put(f"set/data_batch_{number}", cifar_batch(slice(2), 2))
    with pytest.warns(UserWarning, match="lacks test_batch"):
        assert len(read_images("set")) == 10


def test_a_batch_as_python_2_pickled_it():
    pixels = COLOUR[0].transpose(2, 0, 1).tobytes()
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
    dtype = b"cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"
    state = b"(K\1K\1M\0\x0c\x86" + dtype + b"\x89T\0\x0c\0\0" + pixels + b"tb"
    put("data_batch_1", b"\x80\2}(U\4data" + array + state + b"U\6labels]K\3au.")
    assert_array_equal(read_images("data_batch_1").x, COLOUR[:1])
    assert labels(read_images("data_batch_1")) == ["cat"]


def test_a_pickled_label_of_no_known_character_is_refused():
    batch = pickle.dumps({"data": COLOUR[:1].reshape(1, -1), "labels": np.array(["q"])})
    put("data_batch_1", batch.replace(b"q\0\0\0", b"\xff" * 4))
    with pytest.raises(InputError, match="characters that do not exist"):
        read_images("data_batch_1")


def test_a_lost_cifar_batch_is_noticed():
    for number in (1, 3):
        put(f"set/data_batch_{number}", cifar_batch(slice(2), 2))
    with pytest.raises(InputError, match="lacks data_batch_2"):
        read_images("set")


@pytest.mark.parametrize("keys", [("x", "y"), ("X", "Y"), ("images", "labels"), ("arr_0", "arr_1")])
def test_npz_under_its_usual_keys(keys):
    np.savez("set.npz", **dict(zip(keys, (COLOUR, Y), strict=True)))
    assert_array_equal(read_images("set.npz").x, COLOUR)
    assert not has_test_split("set.npz")


@pytest.mark.parametrize("form", ["{}_{}", "{1}_{0}"])
def test_npz_with_splits(form):
    arrays = {("x", "train"): GREY[:4], ("y", "train"): Y[:4], ("x", "test"): GREY[4:]}
    arrays["y", "test"] = Y[4:]
    np.savez("set.npz", **{form.format(*key): array for key, array in arrays.items()})
    assert len(read_images("set.npz")) == 4
    assert labels(read_images("set.npz", split="test")) == ["3", "3"]


def test_bad_npz_files():
    np.savez("keys.npz", pictures=GREY)
    np.savez("objects.npz", x=GREY, y=Y.astype(object))
    put("short.npz", Path("objects.npz").read_bytes()[:200])
    for name, cause in [("keys", "holds: pictures"), ("objects", "never"), ("short", "truncated")]:
        with pytest.raises(InputError, match=f"{name}.npz.*{cause}"):
            read_images(f"{name}.npz")


def test_class_folders_skip_litter_and_mix_grey_with_colour():
    put_picture("pets/train/cat/a.png", COLOUR[0, ..., 0])
    put_picture("pets/train/dog/deep/b.PNG", COLOUR[1])
    put_picture("pets/train/.ipynb_checkpoints/a.png", COLOUR[2])
    put_picture("pets/val/cat/c.png", COLOUR[3])
    put_picture("pets/test/dog/d.png", COLOUR[4])
    for litter in ("cat/._a.png", "cat/Thumbs.db", "__MACOSX/a.png", "notes.txt"):
        put(f"pets/train/{litter}", b"not an image")
    images = read_images("pets")
    assert labels(images) == ["cat", "dog"]
    assert_array_equal(images.x, [COLOUR[0][..., [0, 0, 0]], COLOUR[1]])
    assert_array_equal(read_images("pets", split="test").x, COLOUR[4:5])
    assert not has_test_split("pets/train")


def test_train_may_be_a_class_but_unlabelled_splits_are_not_classes():
    for path in ("vehicles/car", "vehicles/train", "splits/train", "splits/test"):
        put_picture(f"{path}/1.png", GREY[0])
    assert labels(read_images("vehicles")) == ["car", "train"]
    with pytest.raises(InputError, match="no single labelled image set"):
        read_images("splits")


def test_mixed_sizes_ask_for_a_size_and_a_damaged_image_is_named():
    put_picture("set/a/1.png", GREY[0])
    put_picture("set/b/2.jpg", COLOUR[0])
    with pytest.raises(InputError, match="`size`"):
        read_images("set")
    assert read_images("set", size=8).x.shape == (2, 8, 8, 3)
    put("set/b/2.jpg", Path("set/b/2.jpg").read_bytes()[:-300])
    with pytest.raises(InputError, match=r"2\.jpg is truncated"):
        read_images("set", size=8)


def test_pictures_are_read_as_a_viewer_shows_them():
    exif = Image.Exif()
    exif[0x0112] = 6
    put_picture("turned.png", GREY[0], exif=exif)
    put_picture("deep.png", GREY[0].astype(np.uint16) * 257)
    put_picture("clear.png", np.zeros((2, 2, 4), np.uint8))
    palette = Image.fromarray(COLOUR[0]).quantize(8)
    put_picture("palette.gif", palette)
    assert_array_equal(open_picture("turned.png"), np.rot90(GREY[0], -1))
    assert_array_equal(open_picture("deep.png"), GREY[0])
    assert_array_equal(open_picture("clear.png"), np.full((2, 2, 3), 255))
    assert_array_equal(open_picture("palette.gif"), palette.convert("RGB"))


def test_digits_need_no_download():
    images = read_images("digits")
    assert (images.x.shape, images.x.max()) == ((1797, 8, 8, 1), 255)
    assert not has_test_split("digits")


def test_a_misspelt_source_gets_a_suggestion():
    put("images.npz", b"")
    for source, meant in [("cifar-10", "cifar10"), ("imags.npz", "images.npz")]:
        with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
            read_images(source)


@pytest.mark.skipif(not FASHION.exists(), reason="dataset-fashion-mnist is not installed")
def test_debians_fashion_mnist():
    images = read_images(FASHION, split="test")
    assert np.bincount(images.y).tolist() == [1000] * 10
    assert (images.code_of("dress"), images.code_of("coat")) == (3, 4)
