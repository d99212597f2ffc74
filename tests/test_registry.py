import hashlib
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from numpy.testing import assert_array_equal

from labelgap.pipeline import InputError, load_dataset, loading
from labelgap.pipeline.registry import Entry, RemoteFile, data_home, registered_datasets

CONTENT = b"id,x,cause\n1,0.5,0\n2,1.5,3\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        status, body = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = 0, (200, CONTENT)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def entry(server, tmp_path, monkeypatch):
    url = f"http://127.0.0.1:{server.server_port}/remote"
    file = RemoteFile("toy.csv", url, hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))
    entry = Entry("toy", 2, 1, 1, "Us", "CC0", [file], ["cause"], ["id"], ["cause"])
    monkeypatch.setattr(loading, "registered_datasets", lambda: {"toy": entry})
    monkeypatch.setenv("LABELGAP_DATA", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return entry


def test_a_dataset_is_downloaded_once(server, entry, tmp_path):
    assert not entry.is_downloaded()
    for _ in range(2):
        data = load_dataset("toy")
        assert_array_equal(data.X, [[0.5], [1.5]])
        assert_array_equal(data.Y, [[0], [1]])
    assert (server.requests, entry.is_downloaded()) == (1, True)
    assert (tmp_path / "home/toy/toy.csv").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, CONTENT[::-1]), "discarded"),
        ((200, CONTENT[:9]), "Could not download"),
        ((404, CONTENT), "404"),
    ],
    ids=["corrupt", "interrupted", "absent"],
)
def test_a_failed_download_leaves_nothing(server, entry, reply, message):
    server.reply = reply
    with pytest.raises(InputError, match=message):
        load_dataset("toy")
    assert list(entry.folder.iterdir()) == []
    server.reply = (200, CONTENT)
    assert load_dataset("toy").label_names == ["cause"]


def test_files_in_a_read_only_folder_are_used(server, entry):
    entry.folder.mkdir(parents=True)
    (entry.folder / "toy.csv").write_bytes(CONTENT)
    entry.folder.chmod(0o555)
    before = entry.folder.stat().st_mtime_ns
    assert load_dataset("toy").feature_names == ["x"]
    assert (server.requests, entry.folder.stat().st_mtime_ns) == (0, before)


def test_a_differing_file_is_kept(server, entry):
    entry.folder.mkdir(parents=True)
    (entry.folder / "toy.csv").write_text("my edits")
    with pytest.raises(InputError, match="differs from the registered file"):
        load_dataset("toy")
    assert (server.requests, (entry.folder / "toy.csv").read_text()) == (0, "my edits")


def test_a_data_folder_that_cannot_be_made(entry):
    data_home().write_text("a file is in the way")
    with pytest.raises(InputError, match="LABELGAP_DATA"):
        load_dataset("toy")


def test_the_default_folder_is_in_the_cache(monkeypatch):
    monkeypatch.delenv("LABELGAP_DATA", raising=False)
    assert data_home().is_absolute() and "labelgap" in data_home().parts


def test_every_file_is_pinned():
    entries = registered_datasets().values()
    assert len(entries) == 13
    for file in (file for entry in entries for file in entry.files):
        assert re.fullmatch(r"https://\S+/[0-9a-f]{40}/\S+", file.url)
        assert re.fullmatch(r"[0-9a-f]{64}", file.sha256)


def test_listing_imports_nothing_slow():
    code = (
        "import sys; from labelgap.pipeline.registry import registered_datasets; "
        "registered_datasets(); assert not {'numpy', 'pooch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
