import hashlib
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shortcutlab._core.errors import InputError
from shortcutlab.readers import downloads
from shortcutlab.readers.images import has_test_split, read_images

FILES = {
    "train-images-idx3-ubyte": struct.pack(">4I", 2051, 2, 1, 1) + b"\x05\x06",
    "train-labels-idx1-ubyte": struct.pack(">2I", 2049, 2) + b"\x00\x01",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, mood, name = self.path.split("/")
        self.server.asked.append(self.path)
        if mood == "absent":
            self.send_error(404)
        elif mood == "silent":
            self.server.closing.wait(5)
        else:
            self.send_response(200)
            self.send_header("Content-Length", str(len(FILES[name])))
            self.end_headers()
            data = FILES[name][::-1] if mood == "changed" else FILES[name]
            self.wfile.write(data[: -1 if mood == "short" else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirrors(monkeypatch):
    """Point "mnist" at folders of a local server, and return the list of what it is asked for."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.closing = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def use(*moods):
        urls = tuple(f"http://127.0.0.1:{server.server_port}/{mood}/" for mood in moods)
        digests = {name: hashlib.md5(data).hexdigest() for name, data in FILES.items()}
        monkeypatch.setitem(downloads.DOWNLOADS, "mnist", downloads.Download(urls, digests))
        return server.asked

    yield use
    server.closing.set()
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once_even_by_several_at_a_time(mirrors):
    asked = mirrors("good")
    assert has_test_split("mnist")
    assert not asked
    with ThreadPoolExecutor(4) as pool:
        assert {s.x.tobytes() for s in pool.map(read_images, ["mnist"] * 8)} == {b"\x05\x06"}
    assert len(asked) == len(FILES)


def test_the_next_mirror_is_tried(mirrors):
    mirrors("absent", "short", "good")
    assert len(read_images("mnist")) == 2


@pytest.mark.parametrize(
    ("mood", "cause"),
    [
        ("absent", "Not Found"),
        ("short", "Incomplete"),
        ("changed", "checksum"),
        ("silent", "timed out"),
    ],
)
def test_a_failure_leaves_nothing_and_says_where_to_put_the_file(mirrors, monkeypatch, mood, cause):
    mirrors(mood)
    if mood == "silent":
        monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError, match=cause) as error:
        read_images("mnist")
    folder = downloads.cache_folder() / "data" / "mnist"
    assert f"Put a copy at {folder / 'train-images-idx3-ubyte'}" in str(error.value)
    assert {path.name for path in folder.iterdir()} <= {".lock"}
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    assert len(read_images("mnist")) == 2


def test_what_is_already_in_the_cache_is_not_fetched(mirrors):
    asked, folder = mirrors("good"), downloads.cache_folder() / "data" / "mnist"
    folder.mkdir(parents=True)
    name = next(iter(FILES))
    (folder / name).write_bytes(FILES[name])
    assert not downloads.is_fetched("mnist")
    assert downloads.fetch("mnist") == folder
    assert asked == ["/good/train-labels-idx1-ubyte"]
    assert downloads.is_fetched("mnist")
    assert len({(folder / name).stat().st_mode for name in FILES}) == 1


def test_a_download_is_announced_by_logging_alone(mirrors, caplog, capfd):
    mirrors("good")
    with caplog.at_level("INFO", "shortcutlab"):
        downloads.fetch("mnist")
    assert "Downloading train-images-idx3-ubyte to" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_an_answer_past_the_limit_is_cut_off(mirrors, monkeypatch):
    mirrors("good")
    monkeypatch.setattr(downloads, "_MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        downloads.fetch("mnist")
