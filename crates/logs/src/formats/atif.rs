//! Harbor's Agent Trajectory Interchange Format.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, key};
use toolhone_core::ToolName;
use toolhone_core::event::TokenUsage;
use toolhone_core::json::Lenient;

use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Log(Transcript);

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["schema_version"].text().starts_with("ATIF")
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let trajectory: Value = serde_json::from_slice(record.bytes)?;
        let opening = key(&[
            trajectory["steps"][0].to_string().as_bytes(),
            trajectory["steps"][1].to_string().as_bytes(),
        ]);
        match trajectory["session_id"].id() {
            session if session.is_empty() => self.0.begin_session(&format!("atif-{opening:016x}")),
            session => self.0.begin_session(&session),
        }
        self.0.origin().client = trajectory["agent"]["name"].as_str().unwrap_or("atif").into();
        self.0.origin().version = trajectory["agent"]["version"].text().into();
        self.0.place.time = None;
        self.trajectory(&trajectory, record.line, false);
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.0.emit(output);
    }
}

impl Log {
    fn trajectory(&mut self, trajectory: &Value, line: u64, subagent: bool) {
        self.0.place.subagent = subagent;
        self.0.visit(line, trajectory["steps"][0]["timestamp"].text());
        self.0.define_all(&trajectory["agent"]["tool_definitions"], ToolName::bare);
        // Sub-agents and continuations share the session and number their steps afresh.
        let scope = format!(
            "{} {}",
            self.0.place.origin.session,
            trajectory["trajectory_id"].or(&trajectory["session_id"])
        );
        for step in
            trajectory["steps"].list().iter().filter(|step| step["is_copied_context"] != true)
        {
            self.0.visit(line, step["timestamp"].text());
            let message = step["message"].prose();
            let step_id =
                key(&[scope.as_bytes(), step["step_id"].id().as_bytes(), message.as_bytes()]);
            match step["source"].text() {
                "user" if !subagent => self.0.request(step_id, &message),
                "agent" => self.agent_step(step, step_id),
                _ => {}
            }
        }
        for inner in trajectory["subagent_trajectories"].list() {
            self.trajectory(inner, line, true);
        }
    }

    fn agent_step(&mut self, step: &Value, step_id: u64) {
        let handle = |call_id: &Value| key(&[&step_id.to_le_bytes(), call_id.id().as_bytes()]);
        let count = |field: &str| step["metrics"][field].number().unwrap_or(0);
        self.0.reply = step_id;
        self.0.usage(TokenUsage {
            input: count("prompt_tokens"),
            output: count("completion_tokens"),
            cached: count("cached_tokens"),
        });
        self.0.turn_is(Outcome::Success);
        for call in
            step["tool_calls"].list().iter().filter(|call| call["function_name"].is_string())
        {
            let name = ToolName::bare(call["function_name"].text());
            let arguments = Arguments::of(&name, &call["arguments"]);
            self.0.call(handle(&call["tool_call_id"]), name, arguments);
        }
        // The format has no error flag, but some converters keep their client's.
        for result in step["observation"]["results"].list() {
            let flags = [&result["extra"]["tool_result_is_error"], &result["extra"]["is_error"]];
            let ending = match flags.contains(&&Value::Bool(true)) {
                true => Ending::from_error_result(&result["content"].prose(), ""),
                false => Ending::new(Outcome::Success),
            };
            self.0.result(handle(&result["source_call_id"]), ending);
        }
    }
}
