//! What was on offer in each session: by its listings, or where it logs none, by the disk.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use toolhone_core::catalog::loose;
use toolhone_core::event::Offer;
use toolhone_core::teacher::history::TextId;

use super::sessions::{Session, Sessions, owner};
use super::setups::Setups;

/// The skills, sub-agents and servers of one session, each with the tokens that it cost there.
#[derive(Default)]
pub struct Offers {
    pub tokens: BTreeMap<Rc<str>, u32>,
    /// The kinds of which the log has a listing, so that anything else was not there.
    listed_kinds: Vec<&'static str>,
}

fn kind_of(id: &str) -> &'static str {
    ["skill", "agent"]
        .into_iter()
        .find(|kind| id.split('/').next() == Some(kind))
        .unwrap_or("server")
}

impl Offers {
    /// One for each session, in order.
    pub fn of_all(sessions: &Sessions, setups: &Setups) -> Vec<Offers> {
        let mut owners: HashMap<TextId, Option<Rc<str>>> = HashMap::default();
        let of_session = |session: &Session| {
            let mut offers = Offers::default();
            for offered in session.offers.iter().filter(|offered| offered.offer != Offer::Withdrawn)
            {
                let id = sessions.texts.get(offered.id);
                if let Some(owner) = owners
                    .entry(offered.id)
                    .or_insert_with(|| owner(id).map(|owner| setups.as_configured(owner).0.into()))
                {
                    *offers.tokens.entry(owner.clone()).or_default() += offered.tokens;
                }
                // A server's instructions, or one definition, say nothing of the other servers.
                let kind = kind_of(id);
                if (kind != "server" || offered.offer == Offer::Deferred)
                    && !offers.listed_kinds.contains(&kind)
                {
                    offers.listed_kinds.push(kind);
                }
            }
            let on_disk = setups.of(session).into_iter().flat_map(|setup| &setup.offered);
            for standing in on_disk.filter(|it| it.since <= session.start.time && session.is_whole)
            {
                if !offers.has_listing_for(&standing.id) {
                    offers.tokens.entry(Rc::from(&*standing.id)).or_insert(standing.tokens);
                }
            }
            offers
        };
        sessions.all.iter().map(of_session).collect()
    }

    pub fn has(&self, id: &str) -> bool {
        let is_respelt = || self.tokens.keys().any(|its| loose(its) == loose(id));
        self.tokens.contains_key(id) || (id.starts_with("server/") && is_respelt())
    }

    /// Whether the log lists the things of this one's kind.
    pub fn has_listing_for(&self, id: &str) -> bool {
        self.listed_kinds.contains(&kind_of(id))
    }
}
