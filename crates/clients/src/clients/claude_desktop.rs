//! Claude Desktop, which has no projects.

use toolhone_workspace::places::application_data;

use crate::definition::{Definition, SERVERS, Servers, USUAL};

pub static CLIENT: Definition = Definition {
    title: "Claude Desktop",
    home: || application_data().join("Claude"),
    project_folder: ".claude",
    servers: Servers {
        file: |client, project| {
            project.is_none().then(|| client.folder().join("claude_desktop_config.json"))
        },
        inherits: |_, _, _| false,
        ..SERVERS
    },
    ..USUAL
};
