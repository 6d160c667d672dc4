"""Which side of a trial a session is on. Rust and TypeScript do the same, so it must never change."""

import hashlib
from typing import Literal

Arm = Literal["control", "treatment"]

# Unicode's White_Space, which is not quite what str.strip takes away.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def trimmed(session: str) -> str:
    return session.strip(_SPACE)


def arm(salt: str, session: str, share: float) -> Arm:
    """The session's arm in the trial with this salt, where `share` of all sessions get the treatment."""
    digest = hashlib.sha256(f"{salt}:{trimmed(session)}".encode()).digest()
    return "treatment" if int.from_bytes(digest[:4], "big") / 2**32 < share else "control"
