"""A team's keys and updates, good and bad, and a static host for them."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from pwcmoe import Policy, Updates, publish
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.writing import contract_file, part_file, write_files
from pwcmoe.updates.header import HEADER_BYTES, Header, file_name
from pwcmoe.updates.keys import create_key, load_key, public_key, signed

CHANNEL, QUERY, OLD, NEW = "shop", "how do I change my pin", "change_pin", "choose_a_pin"
POLICY = {"private": ("blue moon", "rate"), "patterns": {"ORDER": r"(?i)ord[a-z]{2}\b"}}
LOOSER = {
    "drops a private phrase": POLICY | {"private": ("blue moon",)},
    "drops or changes a pattern": POLICY | {"patterns": {"ORDER": r"(?i)ord[a-d]{2}\b"}},
    "allows another word": POLICY | {"allow": ("london",)},
    "turns a type off": POLICY | {"types": {"PERSON": False}},
    "drops or replaces the NER": POLICY | {"ner": "none"},
}
STRICTER = {
    "private": ("a third one", *POLICY["private"]),
    "patterns": {"FIRST": r"z[0-7]", **POLICY["patterns"]},
}
FAULTS = {
    "stranger": "its signature is not from a pinned key",
    "older": "it is an older revision",
    "cut": "it was cut short",
    "cut header": "it was cut short",
    "longer": "it is longer than",
    "altered": "its content does not match its signature",
    "renumbered": "its signature is not from a pinned key",
    "channel": "it is for another channel",
    "target": "it is for another kind of edge",
    "broken": "its edge does not open",
    "page": "it is not a pwcmoe update",
}


def write_team(folder):
    """Two keys, the built-in bundle with a label that it lacks, and that published as update 20."""
    create_key(folder / "key.pem"), create_key(folder / "stranger.pem")
    old = Bundle()
    labels = tuple(NEW if label == OLD else label for label in old.labels)
    fingerprint, files = contract_file(old.contract.model_copy(update={"labels": labels}))
    files["codebook.json"] = old.read("codebook.json")
    for name, part in old.parts.items():
        own = {file: old.read(file) for file in part.checksums}
        part = part.model_copy(update={"labels": labels} if name == "station" else {})
        files |= own | part_file(name, part, fingerprint, own)
    write_files(folder / "bundle", files)
    Team(folder).publish(folder / "site", 20)


class Team:
    def __init__(self, folder):
        self.folder, self.bundle, self.site = folder, folder / "bundle", folder / "site"
        self.key = folder / "key.pem"
        self.public, self.stranger = (
            public_key(load_key(folder / name)) for name in ("key.pem", "stranger.pem")
        )

    def publish(self, out, serial=None, policy=None, **more):
        given = {"channel": CHANNEL, "key": self.key, "model": self.bundle} | more
        return publish(out, serial=serial, policy=policy and Policy(**policy), **given)

    def update(self, target):
        return (self.site / file_name(CHANNEL, target)).read_bytes()

    def sign(self, target, serial, body=None, channel=CHANNEL, key="key.pem"):
        body = body or self.update(target)[HEADER_BYTES:]
        header = Header.of(body, target, channel, serial, 0)
        return signed(header, body, load_key(self.folder / key))

    def faulty(self, fault, target):
        """For a device that has had update 20."""
        good = self.sign(target, 30)
        return {
            "stranger": self.sign(target, 30, key="stranger.pem"),
            "older": self.sign(target, 10),
            "cut": good[: len(good) // 2],
            "cut header": good[:100],
            "longer": good + b"\0",
            "altered": good[:-9] + bytes([good[-9] ^ 1]) + good[-8:],
            "renumbered": good[:12] + b"\x1f" + good[13:],
            "channel": self.sign(target, 30, channel=f"{CHANNEL}-beta"),
            "target": self.sign("model" if target == "python" else "python", 30),
            "broken": self.sign(target, 30, good[HEADER_BYTES:-2000]),
            "page": b"<html>Log in to use this network</html>",
        }[fault]

    def updates(self, folder, url=None, **more):
        given = {"channel": CHANNEL, "keys": [self.public], "folder": folder / "kept"}
        return Updates(url=url, **given | more)


@contextmanager
def static_host(folder):
    """Gives its URL, and a list that gets each request's line and headers."""
    seen = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            seen.append((self.requestline, str(self.headers)))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.handle_error = lambda *_: None  # A device hangs up once it has the header.
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
