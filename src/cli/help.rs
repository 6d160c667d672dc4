//! The program's own help, with its commands in groups.

use clap::Command;
use clap::builder::styling::Styles;

const GROUPS: [(&str, &str); 6] = [
    ("Most used", "run report apply install doctor"),
    ("Set up", "init import config allow model uninstall generate"),
    ("The steps of a night", "scavenge teach compress augment experiment"),
    ("Check and correct", "check eval label dismiss forget"),
    ("For agents", "load describe discover route record audit"),
    ("For clients and teams", "hook proxy serve"),
];

/// clap has one heading for all commands, so each group is rendered as if it were all.
pub fn grouped(parser: Command) -> Command {
    let heading = *Styles::default().get_header();
    let groups = GROUPS.map(|(title, names)| {
        let commands = names.split(' ').filter_map(|name| parser.find_subcommand(name));
        let commands =
            commands.zip(0..).map(|(command, place)| command.clone().display_order(place));
        let group = Command::new("")
            .subcommands(commands)
            .disable_help_subcommand(true)
            .max_term_width(100);
        let list = group.help_template("{subcommands}").render_help();
        format!("{heading}{title}:{heading:#}\n{}\n", list.ansi())
    });
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}} [COMMAND]\n\n{}{{all-args}}",
        groups.concat()
    );
    parser.mut_subcommands(|command| command.hide(true)).help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use itertools::Itertools;

    #[test]
    fn each_command_is_in_one_group() {
        let parser = crate::cli::Cli::command();
        let grouped = super::GROUPS.iter().flat_map(|(_, names)| names.split(' ')).sorted();
        itertools::assert_equal(
            grouped,
            parser.get_subcommands().map(clap::Command::get_name).sorted(),
        );
    }
}
