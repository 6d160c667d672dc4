use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
    CustomResult, ErrorCode, Implementation, InitializeRequestParams, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};
use toolhone_core::json::Lenient;

use crate::cli::in_turn::InTurn;
use crate::cli::output;
use crate::cli::prelude::*;
use crate::cli::spec::Program;
use crate::cli::values::paragraphs;
use crate::service;

/// Offer discover, describe, route and the report as a stdio MCP server; or, with --http, serve a team
///
/// The MCP server's `route` only chooses; it never makes a call.
#[derive(clap::Args)]
pub struct Args {
    /// Take OTLP traces and usage records, and give out the snapshot, at this port or HOST:PORT.
    /// Beyond loopback, TOOLHONE_TOKEN must be set
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    http: Option<SocketAddr>,
}

fn address(written: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback =
        written.trim_start_matches(':').parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    // Senders that are told `localhost` all try IPv4, and not all try IPv6.
    let named = || written.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    on_loopback.ok().or_else(named).ok_or("expected a port, or an address such as 127.0.0.1:4318")
}

fn serve_http(address: SocketAddr, context: &Context<'_>) -> Result<Reply> {
    let silent = Reply { is_silent: true, ..Reply::default() };
    if context.global.dry_run {
        output::complain(&format!("this is a dry run. A real one would listen on {address}"));
        return Ok(silent);
    }
    let listening = service::listen(address)?;
    output::complain(&format!("listening on http://{}", listening.address));
    listening.serve(&context.folders, output::complain).map(|_| silent)
}

pub const SPECS: &[Spec] = &[Spec::of::<Map<String, Value>>("serve", Effect::Appends, &["serve"])];

/// Each command with the inputs that an agent may give, the positional one first. None of them
/// names a file or a program.
const OFFERED: [(&str, &[&str]); 4] = [
    (
        "discover",
        &[
            "request",
            "earlier",
            "recent_output",
            "recent_tool",
            "session",
            "limit",
            "tools",
            "prompt",
        ],
    ),
    ("describe", &["tool"]),
    ("route", &["request", "earlier", "recent_output", "recent_tool", "session", "server"]),
    ("report", &["all", "since", "until", "server", "project", "tool"]),
];
const INSTRUCTIONS: &str = "Call discover with the user's request to learn which tools fit it, and describe for one tool in full.";

struct Server {
    program: &'static Program,
    root: PathBuf,
    flags: Vec<String>,
}

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    if let Some(address) = args.http {
        return serve_http(address, context);
    }
    let (root, flags) = (context.folders.root.clone(), context.global.settings.clone());
    let server = Server { program: context.program, root, flags };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let served = runtime.map_err(Error::internal)?.block_on(async {
        rmcp::service::serve_directly(server, InTurn::default(), None).waiting().await
    });
    served.map(|_| Reply { is_silent: true, ..Reply::default() }).map_err(Error::internal)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("toolhone", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    /// A handshake that leaves out the client's name or its capabilities arrives here.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        if request.method != "initialize" {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None));
        }
        let mut params = InitializeRequestParams::default();
        let asked = serde_json::from_value(json!(request.params)["protocolVersion"].take());
        params.protocol_version = asked.unwrap_or(params.protocol_version);
        Ok(CustomResult(json!(self.negotiate_initialize(&params)?)))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            OFFERED.map(|(name, inputs)| self.definition(name, inputs)).into(),
        ))
    }
    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("Unknown tool: {}", params.name), None);
        let (name, inputs) =
            OFFERED.into_iter().find(|(name, _)| params.name == *name).ok_or_else(unknown)?;
        let refusal = |fault: Error| {
            CallToolResult::error(vec![ContentBlock::text(format!("{fault}. {}", fault.hint()))])
        };
        Ok(self.call(name, inputs, &json!(params.arguments)).unwrap_or_else(refusal).into())
    }
}

impl Server {
    fn definition(&self, name: &'static str, inputs: &[&str]) -> Tool {
        let mut schema = self.program.schema(name)["inputSchema"].take();
        if let Some(properties) = schema["properties"].as_object_mut() {
            properties.retain(|input, _| inputs.contains(&input.as_str()));
            for help in properties.values_mut().map(|property| &mut property["description"]) {
                *help = help.text().replace("; `-` is standard input", "").into();
            }
        }
        let description = match name {
            "discover" => {
                "Find the few tools that a request needs, with the reasons and each one's card."
            }
            "describe" => "Get one tool's original definition, in full.",
            "route" => {
                "Pick the one best tool for a request, with a confidence and alternatives. It calls nothing."
            }
            _ => {
                "Get the nightly report: what to do, where tokens go, which tools are passed over, and how trials stand."
            }
        };
        // Only toolhone's own state is written to.
        let annotations = ToolAnnotations::new().read_only(true).open_world(false);
        Tool::new(name, description, rmcp::model::object(schema)).annotate(annotations)
    }

    /// Runs the command as its command line would, on the workspace as it is now.
    fn call(&self, name: &str, inputs: &[&str], arguments: &Value) -> Result<CallToolResult> {
        let hint = format!("It takes {}", inputs.join(", "));
        let refusal = |message: &str| Error::usage(format!("Invalid arguments: {message}"), &hint);
        let mut words = vec!["toolhone".to_owned(), name.into()];
        for (input, value) in arguments.fields() {
            if !inputs.contains(&input.as_str()) {
                return Err(refusal(&format!("there is no `{input}`")));
            }
            for value in value.items() {
                // A space keeps text from passing for a flag, or for standard input, which is the connection.
                let (flag, text) = (input.replace('_', "-"), value.plain());
                let text = if text.starts_with('-') { format!(" {text}") } else { text };
                match value {
                    Value::Null | Value::Bool(false) => {}
                    _ if input == inputs[0] && name != "report" => words.push(text),
                    Value::Bool(true) => words.push(format!("--{flag}")),
                    _ => words.push(format!("--{flag}={text}")),
                }
            }
        }
        let reply = (self.program.run)(words, &Workspace::open(Some(&self.root), &self.flags)?);
        let reply =
            reply.map_err(|cause| refusal(&paragraphs(&cause).next().unwrap_or_default()))??;
        // The report's JSON is far too long for a model; the others' is what it needs.
        Ok(match name == "report" || arguments["prompt"] == true {
            true => CallToolResult::success(vec![ContentBlock::text(reply.text)]),
            false => CallToolResult::structured(reply.result),
        })
    }
}
