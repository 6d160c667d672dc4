//! Whatever any session had to do with. It is better to overlook an idle skill than to call a used one idle.

use foldhash::HashSet;
use itertools::Itertools;
use toolhone_base::ToolId;
use toolhone_core::catalog::loose;
use toolhone_core::{SOME_SERVER, Via, pattern};

use super::material::Material;
use super::sessions::{How, owner, short_name};

/// Each by its kind and its loose name.
#[derive(Default)]
pub struct Touched(HashSet<(String, String)>);

impl Touched {
    pub fn of(Material { sessions, offers, setups, known, .. }: &Material<'_>) -> Touched {
        let (mut touched, unnamed) = (Touched::default(), ToolId::new("server", SOME_SERVER));
        for (session, offers) in sessions.all.iter().zip(offers.iter()) {
            let deeds = session.deeds.iter();
            let deeds = deeds.filter(|it| !matches!(it.how, How::Ran | How::Via(Via::Delegated)));
            for id in deeds.map(|it| it.id).unique().filter_map(|id| owner(sessions.texts.get(id)))
            {
                touched.add(&id);
                known.at_place(&id).inspect(|skill| touched.add(skill));
                if id == unnamed {
                    let servers = offers.tokens.keys().filter(|id| id.starts_with("server/"));
                    servers.for_each(|id| touched.add(id));
                }
            }
            // Format 1, and a client that does not expand it, has a typed command only as the first word.
            let typed = session.turns.iter().map(|turn| sessions.texts.get(turn.text));
            for command in typed.filter_map(|text| pattern!(r"^/(\S+)").captures(text)) {
                touched.add(&ToolId::new("skill", &command[1]));
            }
        }
        let setups = || setups.all.iter().map(|(_, setup)| setup);
        for server in setups().flat_map(|setup| &setup.unasked.servers) {
            touched.add(&ToolId::new("server", server));
        }
        // A skill may run in a sub-agent, which starts with other skills and calls none of them.
        loop {
            let installed = setups().flat_map(|setup| &setup.found.installed);
            let brought = installed.filter(|(id, it)| !it.brings.is_empty() && touched.has(id));
            let new = brought.flat_map(|(_, it)| &it.brings).filter(|id| !touched.has(id));
            let new = new.collect_vec();
            if new.is_empty() {
                return touched;
            }
            new.into_iter().for_each(|id| touched.add(id));
        }
    }

    fn add(&mut self, id: &str) {
        self.0.insert(loosely(id));
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.contains(&loosely(id))
    }
}

/// The prefix of a skill or a sub-agent is often dropped.
fn loosely(id: &str) -> (String, String) {
    let (kind, name) = id.split_once('/').unwrap_or((id, id));
    (kind.into(), loose(if kind == "server" { name } else { short_name(id) }))
}
