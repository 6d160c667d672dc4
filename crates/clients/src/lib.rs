//! Agent clients. `clients/` has one file for each; the rest works from what those files say.

mod clients;
mod connect;
pub mod cron;
mod definition;
mod edit;
pub mod install;
pub mod launch;
mod plugins;
mod program;
mod remote;
mod rules;
pub mod servers;
mod settings_file;
pub mod setup;
pub mod skills;
mod switch;
pub mod unasked;
pub mod undo;

pub use clients::{Client, is_enabled_plugin};
pub use definition::{Remedy, Unwanted, project_folders};
pub use program::Program;
pub use rules::Rules;
pub use settings_file::read_settings;
pub use switch::{Switch, Switchable};

#[cfg(test)]
mod tests {
    use crate::clients::Client;

    #[test]
    fn each_client_spells_names_in_its_own_way() {
        let name = |client: Client, tool: &str| (client.servers.tool_name)("s", tool);
        let names = Vec::from_iter(Client::hooked().flat_map(|it| name(it, "odd.name-with/slash")));
        assert_eq!(
            names,
            [
                "mcp__s__odd_name-with_slash",
                "mcp__s__odd_name_with_slash",
                "mcp_s_odd.name-with_slash"
            ]
        );
        assert_eq!(name(Client::Gemini, &"x".repeat(125)).unwrap().len(), 63);
        assert_eq!(name(Client::ClaudeCode, &"x".repeat(125)), None);
    }
}
