"""Measures the judge, the Teacher and the drafts on labelled data. Every selector is a retriever.

usage: quality.py [--data DIR] [--work DIR] [--model DIR] [SUITE ...]
With --model (a folder that `toolhone model fetch` filled), the judge uses embeddings.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

TOOLHONE = Path(__file__).resolve().parents[1] / "target" / "release" / "toolhone"


def toolhone(workspace: Path, *arguments: str | Path) -> Any:
    done = subprocess.run([TOOLHONE, "-C", workspace, "--json", *arguments], capture_output=True, check=True)
    return json.loads(done.stdout)["result"]


class Bench:
    def __init__(self, data: Path, work: Path, model: Path | None, seeds: range) -> None:
        self.data, self.work, self.model, self.seeds = data, work, model, seeds
        self.sets = data / "data" / "selection"

    def workspace(self) -> Path:
        """An empty one, but for the vectors, which are slow to compute."""
        workspace, cache = self.work / "quality", self.work / "vectors"
        shutil.rmtree(workspace, ignore_errors=True)
        (workspace / ".toolhone").mkdir(parents=True)
        if self.model:
            cache.mkdir(exist_ok=True)
            (workspace / ".toolhone" / "cache").symlink_to(cache)
            settings = f"[judge]\nembeddings = true\nmodel_folder = {json.dumps(str(self.model))}\n"
            (workspace / "toolhone.toml").write_text(settings)
        return workspace

    def planted(self, seed: int, *flags: str) -> tuple[Path, set[str]]:
        workspace, script = self.workspace(), self.data / "tools" / "plant_underuse.py"
        subprocess.run([sys.executable, script, self.sets / "toole", workspace, f"--seed={seed}", *flags], check=True)
        return workspace, set(json.loads((workspace / "truth.json").read_bytes())["underused"])

    def judge(self) -> None:
        for name in ("toole", "bfcl", "azure"):
            workspace, cases = self.workspace(), self.sets / name / "requests.jsonl"
            toolhone(workspace, "import", self.sets / name / "tools.json")
            taught = toolhone(workspace, "eval", cases)["variants"][0]
            cold = toolhone(workspace, "eval", cases, "--no-history")["variants"][0]
            print(
                f"{name}: top-1 {taught['top_1']:.1%}; confident on {taught['confident']:.1%},",
                f"right in {taught['confident_right']:.1%}; recall at 5 with no history {cold['recall_at_5']:.1%}",
                flush=True,
            )

    def teacher(self) -> None:
        for flags in ([], ["--vague"], ["--unserved"], ["--skewed"], ["--harmless"]):
            verdicts = {"underused", "suspected"} if flags == ["--harmless"] else {"underused"}
            right = flagged = planted = 0
            for seed in self.seeds:
                workspace, truth = self.planted(seed, *flags)
                findings = toolhone(workspace, "teach")["findings"]
                found = {finding["tool"] for finding in findings if finding["verdict"] in verdicts}
                right, flagged, planted = right + len(found & truth), flagged + len(found), planted + len(truth)
            print(*flags or ["plain"], f"precision {right / flagged:.1%}, recall {right / planted:.1%}", flush=True)

    def drafts(self) -> None:
        """The logs are made of the `test` requests, so the `history` ones are new to the drafts."""
        lines = [json.loads(line) for line in (self.sets / "toole" / "requests.jsonl").open("rb")]
        unseen = "".join(json.dumps({**line, "split": ""}) + "\n" for line in lines if line["split"] == "history")
        flagged = drafted = won = stolen = 0
        for seed in self.seeds:
            workspace, _ = self.planted(seed)
            night = toolhone(workspace, "run")
            flagged += sum(finding["verdict"] == "underused" for finding in night["teach"]["findings"])
            drafted += len(night["augment"]["drafts"])
            (workspace / "unseen.jsonl").write_text(unseen)
            scores = toolhone(workspace, "eval", workspace / "unseen.jsonl")["variants"][-1]
            won, stolen = won + scores["won"], stolen + scores["stolen"]
        print(f"drafts for {drafted} of {flagged} flagged tools; on unseen requests they win {won} and steal {stolen}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/bench"))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("suites", nargs="*", default=["judge", "teacher", "drafts"])
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + 5)
    model = arguments.model and arguments.model.resolve()
    bench = Bench(arguments.data.resolve(), arguments.work.resolve(), model, seeds)
    for suite in arguments.suites:
        getattr(bench, suite)()


if __name__ == "__main__":
    main()
