"""From a program's tools and a session's id to that session's tools."""

import json
import os
from collections.abc import Iterable
from typing import Any

from opentelemetry import trace

from ._arm import arm, trimmed
from ._shapes import Tool, definition, described
from ._source import Snapshot, Source, log

# Positions among a published tool's `levels`.
_ORIGINAL, _CARDS = 0, 1


class Loader:
    """Make one for the process, and call `tools` for each session or each request."""

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        cards: bool = True,
        token: str | None = None,
        timeout: float = 1.0,
        refresh: float = 60.0,
        tracer_provider: trace.TracerProvider | None = None,
    ) -> None:
        """
        `source` is the address of `toolhone serve --http`, the address or path of a `snapshot.json`, or a workspace.
        Without `cards`, the originals stand in for them, so only a text that is on trial or was kept changes anything.
        `token` is the service's, and defaults to TOOLHONE_TOKEN. `timeout` is the longest wait for a first snapshot,
        and `refresh` the time between looks for a newer one; both are in seconds.
        """
        self._source = Source(os.fspath(source), token or os.environ.get("TOOLHONE_TOKEN"), timeout, refresh)
        self._level = _CARDS if cards else _ORIGINAL
        self._tracer = trace.get_tracer("toolhone-loader", tracer_provider=tracer_provider)
        if not _is_disabled():
            self._source.start_fetching()

    def tools(self, tools: Iterable[Tool], session: str | None = None) -> list[Tool]:
        """
        The same tools, in the same order, with this session's descriptions; on any fault, the originals.

        Give the id that the session has in your traces. Without one, no text that is on trial is served.
        """
        originals = list(tools)
        try:
            return originals if _is_disabled() else self._load(originals, trimmed(str(session or "")))
        except Exception as cause:  # noqa: BLE001 - no fault of ours may reach the agent
            log.warning("toolhone's texts cannot be loaded, so the originals are served: %r", cause)
            return originals

    def _load(self, tools: list[Tool], session: str) -> list[Tool]:
        snapshot, definitions = self._source.snapshot(), [definition(tool) for tool in tools]
        attributes = {"toolhone.tool.definitions": json.dumps([it for it in definitions if it], separators=(",", ":"))}
        span = self._tracer.start_span("toolhone.load", attributes=attributes)
        try:
            if session:
                span.set_attribute("toolhone.session", session)
            # With no tracing at all, nobody would know of a treatment, so it could not be judged.
            known_as = session if span.get_span_context().is_valid else ""
            chosen = [_choose(snapshot, it, known_as, self._level) for it in definitions]
            loaded = [described(tool, text) if text else tool for tool, (text, _) in zip(tools, chosen, strict=True)]
            # Last, so that a fault leaves no exposure to a text that was never served.
            for _, exposure in chosen:
                if exposure:
                    span.add_event("feature_flag.evaluation", exposure)
            return loaded
        finally:
            span.end()


def _is_disabled() -> bool:
    return os.environ.get("TOOLHONE_DISABLE", "") not in ("", "0")


def _choose(snapshot: Snapshot, given: dict[str, Any] | None, session: str, level: int) -> tuple[str, dict[str, str]]:
    """A tool's description, which is empty if it stays as it is, and its exposure if it is on trial."""
    candidates = snapshot.get(given["name"], []) if given else []
    published = next((it for it in candidates if given and _is_unchanged(it["levels"][_ORIGINAL], given)), None)
    if not published or published["tier"] == "internal":
        return "", {}
    card, persuasion = published["levels"][level]["description"], published["persuasion"] or {}
    text, split = _with_notes(persuasion.get("text") or card, published), persuasion.get("split")
    card = _with_notes(card, published)
    if not split:
        return text, {}
    if not session:
        return card, {}
    side = arm(split["salt"], session, split["share"])
    return text if side == "treatment" else card, {
        "feature_flag.provider.name": "toolhone",
        "feature_flag.key": published["tool"],
        "feature_flag.version": split["salt"],
        "feature_flag.context.id": session,
        "feature_flag.result.variant": side,
        "feature_flag.result.reason": "split",
    }


def _with_notes(text: str, published: dict[str, Any]) -> str:
    notes = published.get("parameter_notes")
    return f"{text}\n{notes}" if notes and text != published["levels"][_ORIGINAL]["description"] else text


def _is_unchanged(original: dict[str, Any], given: dict[str, Any]) -> bool:
    schema = original["schema"] or {"type": "object"}
    return bool(original["description"] == given["description"] and schema == given["inputSchema"])
