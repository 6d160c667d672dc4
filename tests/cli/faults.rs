//! A night that is killed, starved or confused ends as one that was not.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::{Agent, Logs, PERSUADED, TOOL, TOOLS};
use crate::scavenge::{CONTENT, rows};
use crate::world::{TOOLHONE, World, about, assert_has, files_under, night};

/// A night with much to do: logs and a journal to read, a trial to review, cards to replace, and
/// a draft to write and start.
struct Eve {
    world: World,
    served_before: Value,
    served_after: Value,
    state_after: State,
}

type State = (BTreeMap<PathBuf, String>, Vec<Vec<String>>, Value);

/// The files, but for the caches, and those of the store and the report, whose content is compared instead.
fn state(world: &World) -> State {
    let mut files = files_under(&world.path(""));
    files.retain(|path, _| {
        ![".toolhone/store", ".toolhone/cache"].iter().any(|it| path.starts_with(it))
            && !path.ends_with("report.json")
    });
    let texts = files.into_iter().map(|(path, bytes)| (path, bytes.escape_ascii().to_string()));
    (texts.collect(), rows(world, &CONTENT), world.json(&["report"])["teach"].take())
}

impl Eve {
    fn new() -> Eve {
        let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
        agent.sessions_a_day = 6;
        agent.run();
        agent.work_a_day();
        let world = agent.world;
        world.now.set(night(3));
        let added = ("get_tides", "Get the times of high and low tide at a port.");
        world.write_tools(&[TOOLS[0], TOOLS[1], TOOLS[2], added]);
        let missed = |session| json!({"session_id": format!("port-{session}"), "timestamp": night(0), "context": "when is high tide at this port?", "tool_name": "get_tides", "usage_decision": "missed"});
        world.log("tides.jsonl", (0..20).map(missed));
        let undisturbed = world.copy();
        assert_eq!(
            about(&undisturbed.json(&["run"])["experiments"], "s/get_tides")["state"],
            "running"
        );
        Eve {
            served_before: world.json(&["load"]),
            served_after: undisturbed.json(&["load"]),
            state_after: state(&undisturbed),
            world,
        }
    }

    /// Lets `cut` ruin a night in a copy of the workspace, and gives what it returned.
    fn survives<T>(&self, case: &str, cut: impl FnOnce(&World) -> T) -> T {
        let world = self.world.copy();
        let result = cut(&world);
        let served = world.json(&["load"]);
        assert!(served == self.served_before || served == self.served_after, "{case}: {served}");
        assert_eq!(world.warnings(&["run"]), "", "{case}");
        let (files, events, findings) = state(&world);
        for path in files.keys().chain(self.state_after.0.keys()) {
            assert_eq!(files.get(path), self.state_after.0.get(path), "{case}: {path:?}");
        }
        assert!(events == self.state_after.1 && findings == self.state_after.2, "{case}");
        result
    }
}

#[test]
fn a_night_that_is_killed_at_any_moment_is_made_good_by_the_next() {
    let (eve, mut random) = (Eve::new(), fastrand::Rng::with_seed(4));
    for step in ["reading logs", "publishing"].repeat(4).into_iter().chain(["judging", "drafting"])
    {
        let delay = Duration::from_micros(random.u64(..40_000));
        eve.survives(&format!("{delay:?} after {step}"), |world| {
            let mut command = world.command(&["run", "-v"]);
            let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            let mut told = BufReader::new(run.stderr.take().unwrap()).lines();
            assert!(told.any(|line| line.unwrap().contains(step)));
            std::thread::sleep(delay);
            run.kill().unwrap();
            run.wait().unwrap();
        });
    }
}

#[test]
#[ignore = "needs strace"]
fn so_is_one_that_is_killed_before_each_rename_and_removal() {
    let eve = Eve::new();
    for calls in ["?rename", "?renameat,?renameat2", "?unlink,unlinkat"] {
        let killed = (1..).take_while(|nth| {
            eve.survives(&format!("{calls} {nth}"), |world| {
                let mut traced = world.sealed("strace");
                traced.args(["-f", "-o", "/dev/null", "-e", &format!("trace={calls}"), "-e"]);
                traced.arg(format!("inject={calls}:signal=KILL:when={nth}"));
                let output = traced.args([TOOLHONE, "run"]).output().unwrap();
                assert!(matches!(output.status.code(), Some(0) | None), "{output:?}");
                !output.status.success()
            })
        });
        assert!(killed.count() >= 5 || !calls.contains("renameat"));
    }
}

/// A limit on the size of files stands in for the disk: a write beyond it fails in mid-file.
#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    let eve = Eve::new();
    for (first, blocks, file) in
        [("config", 4, "/store/"), ("scavenge", 0, "/experiments/"), ("scavenge", 9, ".toolhone/")]
    {
        let output = eve.survives(file, |world| {
            // The second scavenge notes that the journal is gone, and leaves the night no store to write.
            (0..2).for_each(|_| drop(world.json(&[first])));
            let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run");
            world.sealed("sh").args(["-c", &script, TOOLHONE]).output().unwrap()
        });
        assert_eq!(output.status.code(), Some(70), "{output:?}");
        assert_has(&String::from_utf8_lossy(&output.stderr), &[file, "cannot write", "disk space"]);
    }
}

/// Permissions do not bind root, so there the workspace and the command become nobody's.
fn unprivileged(world: &World, arguments: &[&str]) -> Output {
    const NOBODY: u32 = 65534;
    if fs::metadata(world.home()).unwrap().uid() != 0 {
        return world.output(arguments);
    }
    let program = world.home().join("toolhone");
    if !program.exists() {
        fs::hard_link(TOOLHONE, &program)
            .or_else(|_| fs::copy(TOOLHONE, &program).map(drop))
            .unwrap();
    }
    permit(world, "..", 0o755);
    for entry in walkdir::WalkDir::new(world.path("")) {
        std::os::unix::fs::lchown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    world.sealed(program).args(arguments).uid(NOBODY).gid(NOBODY).output().unwrap()
}

fn permit(world: &World, name: &str, mode: u32) {
    fs::set_permissions(world.path(name), fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_read_only_folder_is_named_and_sessions_go_on() {
    let eve = Eve::new();
    for folder in ["compressed/s", "augmented", ".toolhone/store", ".toolhone"] {
        eve.survives(folder, |world| {
            permit(world, folder, 0o555);
            let (run, load) = (unprivileged(world, &["run"]), unprivileged(world, &["load"]));
            permit(world, folder, 0o755);
            assert_eq!((run.status.code(), load.status.code()), (Some(70), Some(0)), "{run:?}");
            assert_has(&String::from_utf8(run.stderr).unwrap(), &[folder, "permissions"]);
        });
    }
}

#[test]
fn an_unreadable_log_a_loop_and_a_pipe_cost_only_themselves() {
    let world = World::with_tools(&TOOLS);
    for name in ["open", "shut", "closed/within"] {
        let record = json!({"session_id": name, "tool_name": "weather"});
        world.write(&format!("tool-usage-metrics/{name}"), format!("{record}\n"));
    }
    let logs = world.path("tool-usage-metrics");
    symlink(".", logs.join("circle")).unwrap();
    symlink("itself", logs.join("itself")).unwrap();
    assert!(Command::new("mkfifo").arg(logs.join("pipe")).status().unwrap().success());
    let scavenged = |mode| -> Value {
        permit(&world, "tool-usage-metrics/shut", mode);
        permit(&world, "tool-usage-metrics/closed", mode);
        serde_json::from_slice(&unprivileged(&world, &["scavenge", "--json"]).stdout).unwrap()
    };
    let first = scavenged(0);
    assert_eq!(first["result"]["calls"], 1, "{first}");
    let named =
        ["/shut: cannot", "/closed: cannot", "/circle: passed", "/itself:", "/pipe: passed"];
    assert_has(&first["meta"]["warnings"].to_string(), &named);
    assert_eq!(scavenged(0o755)["result"]["calls"], 3);
}

#[test]
fn a_clock_that_jumps_back_ends_no_trial_and_loses_no_session() {
    let play = |jumps: bool| {
        let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
        agent.sessions_a_day = 4;
        for day in 0..4 {
            agent.run();
            agent.work_a_day();
            if jumps && day > 0 {
                agent.world.now.set(night([0, 0, -400, 1][day]));
                assert_eq!(
                    about(&agent.world.json(&["run"])["experiments"], TOOL)["state"],
                    "running"
                );
            }
        }
        agent.day += 2;
        (agent.run(), rows(&agent.world, &CONTENT))
    };
    let (steady, jumpy) = (play(false), play(true));
    assert_eq!(jumpy.0, steady.0);
    assert!(jumpy.1 == steady.1);
}

#[test]
fn of_two_runs_at_once_the_second_is_told_to_try_again() {
    let world = World::with_tools(&TOOLS);
    world.json(&["run"]);
    let mut command = world.command(&["run", "-v", "-"]);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut first = command.spawn().unwrap();
    let mut told = BufReader::new(first.stderr.take().unwrap()).lines();
    assert!(told.any(|line| line.unwrap().contains("reading logs")));
    assert_has(&world.failure(&["run"], 75), &["Try again"]);
    assert_eq!(world.warnings(&["load", "--session", "s"]), "");
    world.json(&["report", "--since", "2026-01-01"]);
    assert!(first.wait().unwrap().success());
}

#[test]
fn a_damaged_journal_or_derived_file_is_named_set_aside_and_made_again() {
    let eve = Eve::new();
    let journal = files_under(&eve.world.path(".toolhone/journal")).into_keys().next().unwrap();
    let journal = format!("journal/{}", journal.display());
    for name in [&journal, "snapshot.json", "tiers.json", "store/manifest.json"] {
        let (world, path) = (eve.world.copy(), format!(".toolhone/{name}"));
        let damaged = world.read(&path) + "\0\0\0{\"torn\n";
        world.write(&path, &damaged);
        assert_has(&world.warnings(&["run"]), &[name, ".toolhone/damaged/"]);
        let kept = files_under(&world.path(".toolhone/damaged")).into_values();
        assert!(kept.eq([damaged.into_bytes()]), "{name}");
        assert!(rows(&world, &CONTENT) == eve.state_after.1, "{name}");
        assert_eq!(world.json(&["load"]), eve.served_after);
        assert_eq!(world.warnings(&["run"]), "");
    }
}

#[test]
fn a_night_on_a_branch_without_the_catalog_or_the_texts_ends_no_trial() {
    let eve = Eve::new();
    for folder in ["catalog", "augmented"] {
        eve.survives(folder, |world| {
            fs::rename(world.path(folder), world.path("../away")).unwrap();
            assert_has(&world.failure(&["run"], 10), &[folder, "Restore it", "experiment stop"]);
            fs::rename(world.path("../away"), world.path(folder)).unwrap();
        });
    }
}

#[test]
fn links_are_written_through_and_a_linked_state_is_still_ours() {
    let world = World::with_tools(&TOOLS);
    fs::create_dir(world.path("../state")).unwrap();
    symlink("../state", world.path(".toolhone")).unwrap();
    symlink("../page.md", world.path("page.md")).unwrap();
    assert_has(&world.failure(&["run"], 10), &["paths.state", "toolhone allow"]);
    world.json(&["allow"]);
    world.json(&["run"]);
    world.json(&["discover", "the weather"]);
    assert_eq!(world.journal("discovery").len(), 1);
    world.now.set(night(5));
    assert_eq!(world.json(&["run"])["scavenge"]["files"], 0);
    assert!(world.journal("discovery").is_empty());
    world.json(&["report", "--markdown", "page.md"]);
    assert_has(&world.read("../page.md"), &["# toolhone report"]);
}
