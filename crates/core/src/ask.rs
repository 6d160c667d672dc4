//! Tools that are asked for by name, and used without a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::marked::without_block;
use crate::text::orders::{Force, Mention, Occasion, Order, orders};

/// What named a tool, the strongest evidence first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(Hash, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Asker {
    /// The body of a command or a skill.
    Command,
    Hook,
    User,
    Instructions,
}

/// How a `use` row came about.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Via {
    /// The person typed or mentioned it, and the client expanded that.
    Typed,
    /// The person typed or chose it, and the client dealt with it alone, as it does its own commands.
    Entered,
    /// The model read its file, or a server's resource.
    Read,
    /// Its file was only named, or the log shows it at work and not what began that. That is no use, but it is wanted.
    Handled,
    /// A sub-agent was told to use it. That is no use, but it was not passed over.
    Delegated,
}

/// In place of the server of a use, where the log does not name it.
pub const SOME_SERVER: &str = "*";

impl Via {
    pub fn is_use(self) -> bool {
        matches!(self, Via::Typed | Via::Entered | Via::Read)
    }
}

/// The `detail` of an `ask` row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    pub by: Asker,
    /// The name of the command, the hook or the file.
    pub from: String,
    pub mention: Mention,
    pub force: Force,
    pub occasion: Occasion,
    /// It is a late step of a long procedure.
    pub is_late: bool,
}

impl Ask {
    pub fn new(by: Asker, from: &str, order: Order<Mention>) -> Ask {
        let Order { target: mention, force, occasion, is_late } = order;
        Ask {
            by,
            from: from.into(),
            mention,
            force,
            occasion,
            is_late: is_late && by == Asker::Command,
        }
    }

    /// The rules of an instructions file that say when they hold.
    pub fn of_instructions(path: &str, content: &str) -> impl Iterator<Item = Ask> {
        let from = path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
        // The lines that `apply` added are no rules of the person's.
        let rules = orders(&without_block(content), Mention::opening).into_iter().filter(|order| {
            order.force
                >= if order.occasion == Occasion::Now { Force::Insisted } else { Force::Ordered }
        });
        rules.map(move |order| {
            let occasion = order.occasion.clone().of_rule();
            Ask::new(Asker::Instructions, &from, Order { occasion, ..order })
        })
    }
}
