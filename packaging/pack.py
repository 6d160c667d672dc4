"""Makes a target's archive and npm packages from its wheel, so that all three hold the same program.

usage: pack.py TARGET WHEEL [--out DIR]
Needs npm, and a machine that can run the program, which writes its own man page and completions.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
# Rust's name for each target, and Node's for its system and processor.
TARGETS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
    "aarch64-pc-windows-msvc": ("win32", "arm64"),
}


def extract(wheel: Path, folder: Path) -> Path:
    with zipfile.ZipFile(wheel) as opened:
        (inner,) = (name for name in opened.namelist() if ".data/scripts/" in name)
        program = folder / Path(inner).name
        program.write_bytes(opened.read(inner))
    program.chmod(0o755)
    return program


def archive(program: Path, out: Path) -> None:
    """Under the name that `cargo binstall` looks for."""
    folder = program.parent
    for name in ("LICENSE", "README.md"):
        shutil.copy(PROJECT / name, folder)
    for what, ending in (("man", "1"), ("bash", "bash"), ("zsh", "zsh"), ("fish", "fish")):
        written = subprocess.run([program, "--text", "generate", what], cwd=folder, capture_output=True, check=True)
        (folder / f"toolhone.{ending}").write_bytes(written.stdout)
    shutil.make_archive(str(out / folder.name), "gztar", folder.parent, folder.name)


def npm_pack(manifest: dict[str, Any], files: list[Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for file in [*files, PROJECT / "LICENSE"]:
            shutil.copy(file, folder)
        Path(folder, "package.json").write_text(json.dumps(manifest, indent=2))
        npm = shutil.which("npm") or "npm"
        subprocess.run([npm, "pack", "--silent", "--pack-destination", out], cwd=folder, check=True)


def npm_packages(program: Path, target: str, out: Path) -> None:
    cargo = tomllib.loads((PROJECT / "Cargo.toml").read_text())
    shared, (system, processor) = cargo["workspace"]["package"], TARGETS[target]
    common = {name: shared[name] for name in ("version", "license", "repository") if name in shared}
    common["description"] = cargo["package"]["description"]
    platform = {"name": f"toolhone-{system}-{processor}", **common, "os": [system], "cpu": [processor]}
    npm_pack(platform | ({"libc": ["glibc"]} if system == "linux" else {}), [program], out)
    launcher = {
        "name": "toolhone",
        **common,
        "bin": {"toolhone": "toolhone.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {f"toolhone-{os}-{cpu}": shared["version"] for os, cpu in TARGETS.values()},
    }
    npm_pack(launcher, [PROJECT / "packaging" / "npm" / "toolhone.mjs", PROJECT / "README.md"], out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--out", type=Path, default=PROJECT / "target" / "dist")
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, f"toolhone-{arguments.target}")
        folder.mkdir()
        program = extract(arguments.wheel, folder)
        archive(program, out)
        npm_packages(program, arguments.target, out)


if __name__ == "__main__":
    main()
