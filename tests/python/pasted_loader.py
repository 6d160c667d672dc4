"""The loader that the first release told teams to paste. It must go on working."""

import hashlib
import json
import sys
import uuid
from datetime import datetime, timezone
from pathlib import Path


def load(state: Path, session: str) -> dict[str, str]:
    now, texts = datetime.now(timezone.utc), {}
    (state / "journal").mkdir(exist_ok=True)
    for tool in json.loads((state / "snapshot.json").read_bytes())["tools"]:
        if tool["tier"] == "internal":
            continue
        persuasion, arm = tool["persuasion"] or {}, "treatment"
        if split := persuasion.get("split"):
            digest = hashlib.sha256(f"{split['salt']}:{session}".encode()).digest()
            if int.from_bytes(digest[:4], "big") / 2**32 >= split["share"]:
                arm = "control"
            entry = {"toolhone": 1, "kind": "exposure", "time": now.isoformat(), "arm": arm}
            entry |= {"session": session, "trial": split["salt"], "tool": tool["tool"]}
            (state / f"journal/{now:%Y-%m-%d}-{uuid.uuid4()}.jsonl").write_text(json.dumps(entry))
        text = persuasion.get("text") if arm == "treatment" else None
        texts[tool["tool"]] = text or tool["levels"][1]["description"]
    return texts


print(json.dumps(load(Path(".toolhone"), sys.argv[1])))
