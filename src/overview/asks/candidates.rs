//! What may be an ask in one session: in commands and refusals, in the person's words, and in rules.

use std::collections::{BTreeMap, BTreeSet};

use toolhone_base::ToolId;
use toolhone_core::text::orders::{Force, Mention, Noun, Occasion, is_reproach, orders};
use toolhone_core::{Ask, Asker, Via, pattern, text};

use super::{Candidate, Reading};
use crate::overview::known::Target;
use crate::overview::material::Material;
use crate::overview::sessions::{Deed, How, Place, owner, short_name};

/// A text that hands work to this many tools is a menu, or a plan of which any part may not apply.
const MENU: usize = 3;
/// What a complaint may say besides the tool's name.
const NAGGING_WORDS: &str = "use try call tool mcp server skill agent please instead just";

impl Reading<'_> {
    fn candidate(&self, target: Target, ask: &Ask, place: Place) -> Candidate {
        let (by, from, force, turn) = (ask.by, ask.from.clone(), ask.force, self.turn_at(place));
        Candidate {
            target,
            by,
            from,
            force,
            place,
            turn,
            is_complaint: false,
            is_late: ask.is_late,
        }
    }

    /// In the bodies of commands and skills, and in hooks' refusals.
    pub(super) fn by_texts(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for asks in self.session.asks.chunk_by(|a, b| a.0 == b.0) {
            let named = asks.iter().filter(|(_, ask)| ask.by != Asker::Instructions).filter_map(
                |(place, ask)| {
                    let target = self.material.known.target(&ask.mention, &ask.from)?;
                    let is_itself = ask.by == Asker::Command
                        && short_name(&target.id) == short_name(&ask.from)
                        && target.id.starts_with("skill/");
                    (!is_itself && self.holds(&ask.occasion, *place))
                        .then(|| self.candidate(target, ask, *place))
                },
            );
            let mut named: Vec<Candidate> = named.collect();
            let ids: BTreeSet<ToolId> = named.iter().map(|it| it.target.id.clone()).collect();
            if asks[0].1.by != Asker::Hook {
                named.retain(|it| ids.len() < MENU || it.force == Force::Insisted);
            } else if ids.len() > 1 {
                // A refusal's names are alternatives. Those of one server ask for the server.
                let mut owners: BTreeSet<ToolId> = ids.iter().filter_map(|id| owner(id)).collect();
                named.truncate(usize::from(owners.len() == 1));
                named
                    .iter_mut()
                    .for_each(|it| it.target.id = owners.pop_first().unwrap_or_default());
            }
            candidates.extend(named);
        }
        candidates
    }

    pub(super) fn by_person(&self) -> Vec<Candidate> {
        let Reading { material: Material { known, .. }, session, .. } = self;
        let said = session.turns.iter().map(|turn| (turn.place, turn.text));
        let mut candidates = Vec::new();
        for (place, words) in said.chain(session.interjections.iter().copied()) {
            let (words, turn) = (self.text(words), self.turn_at(place));
            let command = pattern!(r"^[/$]([A-Za-z][A-Za-z0-9_:-]*)(?:\s|$)").captures(words);
            let is_spoken_of = pattern!(
                r"(?i)^\S+ (?:is|was|has|does|did|seems|keeps|fail|broke|won)(?:s|ed|n?.t)?\b"
            );
            let command = command.filter(|_| !is_spoken_of.is_match(words)).and_then(|found| {
                let mention =
                    Mention { name: found[1].into(), noun: Some(Noun::Skill), is_certain: false };
                known.target(&mention, "")
            });
            let ordered = orders(words, |words, noun| known.spoken(words, noun)).into_iter();
            let ordered =
                ordered.filter(|it| it.force >= Force::Ordered && self.holds(&it.occasion, place));
            for target in command.into_iter().chain(ordered.map(|order| order.target)) {
                let is_typed =
                    |deed: &Deed| deed.how == How::Via(Via::Typed) && self.serves(deed, &target.id);
                if words.starts_with('<') || self.deeds(place, turn + 1).any(is_typed) {
                    continue;
                }
                let opens_turn = session.turns.get(turn).is_some_and(|it| it.place == place);
                let before = turn.checked_sub(1).filter(|&before| {
                    opens_turn
                        && is_complaint(words, &target.id)
                        && self.work(session.turns[before].place, turn) > 0
                });
                let (by, from, force, is_complaint) =
                    (Asker::User, String::new(), Force::Ordered, before.is_some());
                candidates.push(Candidate {
                    target,
                    by,
                    from,
                    force,
                    place,
                    turn: before.unwrap_or(turn),
                    is_complaint,
                    is_late: false,
                });
            }
        }
        candidates
    }

    /// In instructions files: as the log has them, or as they already stood on disk.
    pub(super) fn by_rules(&self) -> Vec<Candidate> {
        let Reading { material: Material { known, setups, .. }, session, .. } = self;
        let logged =
            session.asks.iter().map(|(_, ask)| ask).filter(|ask| ask.by == Asker::Instructions);
        let on_disk = setups.of(session).into_iter().flat_map(|setup| &setup.rules);
        let standing =
            on_disk.filter(|(since, _)| *since <= session.start.time).map(|(_, ask)| ask);
        let mut first: BTreeMap<ToolId, Candidate> = BTreeMap::new();
        for ask in logged.chain(standing) {
            let (Some(target), Some(place)) =
                (known.target(&ask.mention, ""), self.first_occasion(&ask.occasion))
            else {
                continue;
            };
            first.entry(target.id.clone()).or_insert_with(|| self.candidate(target, ask, place));
        }
        first.into_values().collect()
    }

    /// Whether an order that was given at this place came to apply.
    fn holds(&self, occasion: &Occasion, place: Place) -> bool {
        match occasion {
            Occasion::When(_) => false,
            Occasion::Before(step) => {
                self.deeds(place, usize::MAX).any(|deed| self.text(deed.id) == step)
            }
            _ => true,
        }
    }

    /// The start of the first turn to which a standing rule applied.
    fn first_occasion(&self, occasion: &Occasion) -> Option<Place> {
        let turns = &self.session.turns;
        let turn = match occasion {
            Occasion::Now => turns.first(),
            Occasion::Before(name) | Occasion::InsteadOf(name) => {
                let deed = self.session.deeds.iter().find(|deed| self.text(deed.id) == name)?;
                turns.get(self.turn_at(deed.place))
            }
            Occasion::For(topic) | Occasion::When(topic) => turns.iter().find(|turn| {
                let terms = text::terms(self.text(turn.text));
                let shared = topic.iter().filter(|term| terms.contains(term)).count();
                shared >= 2 && shared + 1 >= topic.len()
            }),
        };
        turn.map(|turn| turn.place)
    }
}

/// Whether the words do no more than tell the agent what it should have used.
fn is_complaint(words: &str, id: &str) -> bool {
    let (name, said) = (text::words(id), text::words(words));
    let is_spare = |word: &String| {
        name.contains(word) || text::is_stop_word(word) || text::listed(NAGGING_WORDS, word)
    };
    text::is_correction(words)
        || is_reproach(words)
        || (said.iter().any(|word| word == "use") && said.iter().all(is_spare))
}
