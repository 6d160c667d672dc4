"""Gives an agent's session the tool descriptions that toolhone has published."""

from ._arm import arm
from ._loader import Loader

__all__ = ["Loader", "arm"]
