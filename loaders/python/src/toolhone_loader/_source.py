"""Keeps the snapshot at hand. Only a process that has none ever waits for one."""

import json
import logging
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

log = logging.getLogger("toolhone")

# The published tools, by each name that a program may know them by.
Snapshot = dict[str, list[dict[str, Any]]]

_VERSION = 1
# Beyond this, a snapshot that cannot be confirmed may have a text that was reverted for its harm.
_LONGEST_UNCONFIRMED = 3600.0
_LONGEST_FETCH = 30.0


def _parsed(content: bytes) -> Snapshot:
    snapshot = json.loads(content)
    if snapshot["version"] != _VERSION:
        raise ValueError(f"the snapshot has format {snapshot['version']}; upgrade toolhone-loader")
    tools: Snapshot = {}
    for tool in snapshot["tools"]:
        for name in (tool["name"], f"mcp__{tool['server']}__{tool['name']}"):
            tools.setdefault(name, []).append(tool)
    return tools


class Source:
    def __init__(self, place: str, token: str | None, timeout: float, refresh: float) -> None:
        self._place, self._token, self._timeout, self._refresh = place, token, timeout, refresh
        self._snapshot: Snapshot = {}
        self._tag: str | None = None
        self._has_failed = False
        self._confirmed = self._asked = -float("inf")
        self._fetching = threading.Thread()

    def start_fetching(self) -> None:
        if time.monotonic() - self._asked >= self._refresh and not self._fetching.is_alive():
            self._asked = time.monotonic()
            fetching = threading.Thread(target=self._fetch, name="toolhone", daemon=True)
            fetching.start()
            self._fetching = fetching

    def snapshot(self) -> Snapshot:
        """Empty if there is none to be had."""
        self.start_fetching()
        if not (self._is_usable() or self._has_failed) and self._fetching.is_alive():
            self._fetching.join(max(0.0, self._asked + self._timeout - time.monotonic()))
        return self._snapshot if self._is_usable() else {}

    def _is_usable(self) -> bool:
        return time.monotonic() - self._confirmed < self._refresh + _LONGEST_UNCONFIRMED

    def _fetch(self) -> None:
        try:
            self._download() if self._place.startswith(("http://", "https://")) else self._read()
            self._confirmed, self._has_failed = time.monotonic(), False
        except Exception as cause:  # noqa: BLE001 - no fault of ours may reach the agent
            if not self._has_failed:
                log.warning("toolhone's snapshot cannot be had: %s", cause)
            self._has_failed = True

    def _read(self) -> None:
        path = Path(self._place)
        self._snapshot = _parsed((path / ".toolhone" / "snapshot.json" if path.is_dir() else path).read_bytes())

    def _download(self) -> None:
        is_file = urllib.parse.urlsplit(self._place).path.endswith(".json")
        service = self._place.rstrip("/").removesuffix("/v1/snapshot")
        request = urllib.request.Request(self._place if is_file else f"{service}/v1/snapshot")
        if self._token and not is_file:
            request.add_unredirected_header("Authorization", f"Bearer {self._token.strip()}")
        if self._tag:
            request.add_header("If-None-Match", self._tag)
        try:
            with urllib.request.urlopen(request, timeout=_LONGEST_FETCH) as response:
                self._snapshot, self._tag = _parsed(response.read()), response.headers["ETag"]
        except urllib.error.HTTPError as answer:
            answer.close()
            if answer.code == 404 and not is_file:
                log.info("toolhone has published no snapshot yet at %s", request.selector)
                self._snapshot, self._tag = {}, None
            elif answer.code != 304:
                raise
