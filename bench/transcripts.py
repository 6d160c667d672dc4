"""Invented sessions of Claude Code."""

import json
from datetime import UTC, datetime
from pathlib import Path


def skip(session: str, project: Path, skills: list[str], prompt: str, body: str = "") -> str:
    """One that lists these skills, and answers the prompt, or a command's body, with none of them."""
    listing = {"type": "skill_listing", "content": "\n".join(f"- {name}: Does a job." for name in skills)}
    rows: list[dict[str, object]] = [
        {"type": "attachment", "attachment": listing},
        {"type": "user", "message": {"content": prompt}},
        {"type": "user", "isMeta": True, "message": {"content": body}},
        {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": session, "name": "Edit"}]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": session, "content": "ok"}]}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}},
    ]
    common = {"sessionId": session, "parentUuid": None, "cwd": str(project), "timestamp": datetime.now(UTC).isoformat()}
    return "".join(json.dumps({**row, **common, "uuid": f"{session}-{at}"}) + "\n" for at, row in enumerate(rows))
