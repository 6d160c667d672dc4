//! Runs that wait for a person's approval, traced as Pydantic AI and LangGraph trace them.

use chrono::TimeDelta;
use serde_json::json;

use crate::spans::{TRACK, Trace, definitions};
use crate::traces::work;
use crate::world::{World, night};

const TOOL: &str = "track_parcel";

#[derive(Clone, Copy, Debug)]
enum Pause {
    /// The call has no span.
    Unmarked,
    Deferral,
    Interrupt,
}

fn paused(pause: Pause) -> Trace {
    let mut trace = Trace::new("paused", night(-1));
    let run = [("session.id", "s"), ("input.value", "Where?"), ("gen_ai.agent.name", "shop")];
    trace.span(0, "run", &run).model(&definitions(TRACK), TOOL);
    let deferral = [
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", TOOL),
        ("pydantic_ai.tool.deferral.name", "ApprovalRequired"),
    ];
    let interrupt = json!({"exception.type": "langgraph.errors.GraphInterrupt"});
    match pause {
        Pause::Unmarked => &mut trace,
        Pause::Deferral => trace.span(1, "tool", &deferral).failing("ApprovalRequired"),
        Pause::Interrupt => trace.call(1, TOOL).event("exception", interrupt),
    };
    trace
}

fn next_run(request: &str) -> Trace {
    Trace::of_run("s", night(-1) + TimeDelta::minutes(5), request)
}

/// Each trace is read by a run of its own.
fn work_of(traces: [&Trace; 2]) -> Vec<String> {
    let world = World::new();
    for (name, trace) in ["a.jsonl", "b.jsonl"].into_iter().zip(traces) {
        world.log(name, [trace.batch()]);
        world.json(&["scavenge"]);
    }
    work(&world)
}

#[test]
fn an_approved_call_and_its_request_count_once() {
    let mut resumed = next_run("Command(resume=True)");
    resumed.call(1, TOOL).model("", "");
    for pause in [Pause::Unmarked, Pause::Deferral, Pause::Interrupt] {
        let expected = ["call s track_parcel success", "request s Where? success 200"];
        assert_eq!(work_of([&paused(pause), &resumed]), expected, "{pause:?}");
    }
}

#[test]
fn a_call_that_was_turned_down_is_denied() {
    let mut resumed = next_run("Where?");
    let denial = json!({"gen_ai.tool.name": TOOL, "pydantic_ai.approval.approved": false});
    resumed.event("pydantic_ai.approval.decision", denial).model("", "");
    for pause in [Pause::Unmarked, Pause::Deferral] {
        let work = work_of([&paused(pause), &resumed]);
        assert!(work[0].starts_with("call s track_parcel denied"), "{work:?}");
        assert_eq!(work[1..], ["request s Where? success 200"]);
    }
}

#[test]
fn another_request_after_a_pause_resumes_nothing() {
    let mut other = next_run("And the other?");
    other.model("", TOOL).call(1, TOOL);
    let expected = [
        "call s track_parcel success",
        "call s track_parcel unknown",
        "request s And the other? success 100",
        "request s Where? unknown 100",
    ];
    assert_eq!(work_of([&paused(Pause::Interrupt), &other]), expected);
}
