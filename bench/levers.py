"""Checks hints and `apply` in the real Claude Code, Codex and Gemini CLI, by what a scripted model is sent.

usage: levers.py [--data DIR] [--work DIR] [--toolhone FILE] [CLIENT ...]
Runs under the client rig, as clients.py does.
"""

import json
import shutil
from pathlib import Path

from clients import MOST_SESSIONS, Trial, trials, write

PROMPT = "skip. Use the cut-release skill."
HINT = "This request asks for the skill cut-release"
# Nothing is called unused after fewer.
SESSIONS = 10
# Words that reach the model only with each unused entry.
MARKS = {"skill": "count-herons", "agent": "count-otters", "plugin": "count-newts", "server": "count_voles"}


def write_skill(folder: Path, name: str, file: str = "{}/SKILL.md") -> None:
    write(folder / file.format(name), f"---\nname: {name}\ndescription: Does one job.\n---\nSteps.\n")


class Levers:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.kind, self.folder = trial, trial.kind, trial.home / f".{trial.kind}"
        # Codex shows its servers' tools only to a script.
        look = [{"js": "text(ALL_TOOLS.map(tool => tool.name).join())"}] if trial.kind == "codex" else []
        (trial.out / "script.json").write_text(json.dumps({"skip": [*look, {"shell": "echo by hand"}], "none": []}))
        catalog = trial.out / "idle.json"
        tool = {"name": MARKS["server"], "description": "Counts.", "inputSchema": {"type": "object"}}
        write(catalog, json.dumps({"tools": [tool]}))
        self.server = ["python3", str(trial.data / "tools" / "catalog_server.py"), str(catalog)]

    def sent(self, prompt: str = PROMPT) -> str:
        return "\n".join(self.trial.session(prompt, self.trial.server, "--keep-config"))

    def merge(self, file: Path, key: str, more: dict[str, object]) -> None:
        settings = json.loads(file.read_text())
        write(file, json.dumps({**settings, key: {**settings.get(key, {}), **more}}, indent=1))

    def furnish(self) -> None:
        """One skill that is skipped, and one unused entry of each kind."""
        self.sent("none")
        folder, server = self.folder, {"command": self.server[0], "args": self.server[1:]}
        write_skill(folder / "skills", "cut-release")
        write_skill(folder / "skills", MARKS["skill"])
        plugin = folder / ("extensions/kit" if self.kind == "gemini" else "plugins/cache/market/kit/1.0.0")
        manifest = "gemini-extension.json" if self.kind == "gemini" else f".{self.kind}-plugin/plugin.json"
        write(plugin / manifest, json.dumps({"name": "kit", "version": "1.0.0"}))
        write_skill(plugin / "skills", MARKS["plugin"])
        if self.kind == "codex":
            # The rig keeps only what follows the trust in hooks.
            with (folder / "config.toml").open("a") as config:
                config.write('\n[hooks.state]\n\n[plugins."kit@market"]\nenabled = true\n\n[mcp_servers.voles]\n')
                config.writelines(f"{key} = {json.dumps(value)}\n" for key, value in server.items())
            return
        write_skill(folder / "agents", MARKS["agent"], "{}.md")
        servers = self.trial.home / ".claude.json" if self.kind == "claude" else folder / "settings.json"
        self.merge(servers, "mcpServers", {"voles": {**server, "trust": True}})
        if self.kind == "claude":
            market = self.trial.out / "market"
            listed = {"name": "market", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./kit"}]}
            write(market / ".claude-plugin/marketplace.json", json.dumps(listed))
            shutil.copytree(plugin, market / "kit")
            source = {"source": {"source": "directory", "path": str(market)}}
            known = {**source, "installLocation": str(market), "lastUpdated": "2026-01-01T00:00:00Z"}
            write(folder / "plugins/known_marketplaces.json", json.dumps({"market": known}))
            installed = {"kit@market": [{"scope": "user", "installPath": str(plugin), "version": "1.0.0"}]}
            write(folder / "plugins/installed_plugins.json", json.dumps({"version": 2, "plugins": installed}))
            self.merge(folder / "settings.json", "enabledPlugins", {"kit@market": True})

    def files(self) -> dict[Path, bytes]:
        return {file: file.read_bytes() for file in self.trial.home.rglob("*") if file.is_file()}

    def play(self) -> None:
        self.furnish()
        for _ in range(SESSIONS):
            sent = self.sent()
        self.trial.toolhone("init")
        actions = self.trial.toolhone("run")["actions"]
        self.switch_off([it["apply"].split()[-1] for it in actions if it["kind"] == "unused" and it["apply"]], sent)
        self.hint()

    def switch_off(self, keys: list[str], sent: str) -> None:
        def present(sent: str) -> list[str]:
            return [kind for kind, mark in MARKS.items() if mark in sent]

        before, had = self.files(), present(sent)
        self.trial.toolhone("apply", *keys, "--yes")
        self.trial.toolhone("apply", "--undo", *keys, "--yes")
        assert self.files() == before, "an undo left a trace"
        self.trial.toolhone("apply", *keys, "--yes")
        left = present(self.sent())
        self.trial.toolhone("apply", "--undo", *keys, "--yes")
        assert len(had) == len(MARKS) - (self.kind == "codex"), had
        assert not left and present(self.sent()) == had, (keys, had, left)
        print(f"{self.kind}: {', '.join(had)} gone after apply and back after its undo", flush=True)

    def hint(self) -> None:
        self.trial.toolhone("install", "hook", "--yes")
        if self.kind == "codex":
            self.trial.trust_in_codex()
        arms: dict[str, str] = {}
        while len(set(arms.values())) < 2:
            assert len(arms) < MOST_SESSIONS, "only one arm was ever drawn"
            sent = self.sent()
            ((session, arm),) = (entry for entry in self.trial.exposures().items() if entry[0] not in arms)
            arms[session] = arm
            assert (HINT in sent) == (arm == "treatment"), f"the {arm} arm got the wrong text"
        checks = self.trial.toolhone("doctor")["checks"]
        assert [check["status"] for check in checks if check["name"].startswith("hints")] == ["ok"], checks
        usage = self.trial.toolhone("run", days_later=2)["hints"]["usage"]
        counted = [usage[side]["total"] for side in ("with", "without")]
        assert counted == [list(arms.values()).count(arm) for arm in ("treatment", "control")], (counted, arms)
        print(f"{self.kind}: the hint reached the model in {counted[0]} treated sessions, and not in {counted[1]}")


if __name__ == "__main__":
    for trial in trials(__doc__):
        Levers(trial).play()
