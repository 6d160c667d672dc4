//! Each time that a tool was asked for by name, and whether the work went on without it.

mod candidates;

use std::collections::BTreeSet;

use foldhash::HashMap;
use toolhone_base::ToolId;
use toolhone_base::time::DAY_MS;
use toolhone_clients::skills::plugin_in;
use toolhone_core::event::Offer;
use toolhone_core::text::orders::Force;
use toolhone_core::{Asker, Via, is_skill_or_agent, text};

use super::known::Target;
use super::material::Material;
use super::sessions::{Deed, How, Place, Session, owner, short_name};

/// After this many calls the work has gone on, even if its turn never finished.
const GONE_ON: usize = 5;
/// The same for a late step of a long procedure, counted to the end of the session.
const GONE_FAR: usize = 20;
/// A tool that its client used within this time of a session is taken to have been there.
const AROUND_MS: i64 = 7 * DAY_MS;
/// These only prepare the work.
const PREPARING_TOOLS: &str = "ToolSearch AskUserQuestion TodoWrite TaskCreate update_plan";

struct Candidate {
    target: Target,
    by: Asker,
    from: String,
    force: Force,
    place: Place,
    /// The turn that it is about.
    turn: usize,
    /// The person named it after the work of that turn was done another way.
    is_complaint: bool,
    is_late: bool,
}

/// An ask whose outcome is known.
pub struct Asked {
    pub id: ToolId,
    pub by: Asker,
    pub from: String,
    pub force: Force,
    pub session: usize,
    pub place: Place,
    /// The request that opened the work.
    pub request: u64,
    pub was_skipped: bool,
    /// The tool that was used for it in the end.
    pub used: Option<ToolId>,
    /// The request that complained of the skip, if one did.
    pub complaint: Option<u64>,
    pub is_doubtful: bool,
}

pub fn asks(material: &Material<'_>) -> Vec<Asked> {
    let Material { sessions, .. } = material;
    let mut used_at: HashMap<_, Vec<i64>> = HashMap::default();
    for session in &sessions.all {
        let ids: BTreeSet<_> =
            session.deeds.iter().filter(|deed| is_use(deed)).map(|deed| deed.id).collect();
        for owner in ids.into_iter().filter_map(|id| owner(sessions.texts.get(id))) {
            used_at
                .entry((session.client, short_name(&owner).to_owned()))
                .or_default()
                .push(session.start.time);
        }
    }
    let mut all = Vec::new();
    for (index, session) in sessions.all.iter().enumerate().filter(|(_, session)| session.is_whole)
    {
        let was_used_nearby = |id: &str| {
            let times = used_at.get(&(session.client, short_name(id).to_owned()));
            times.into_iter().flatten().any(|time| (time - session.start.time).abs() <= AROUND_MS)
        };
        all.extend(Reading { material, index, session }.asks(&was_used_nearby));
    }
    // Ordinary words count as a name only where they mostly did bring the tool.
    let mut understood: HashMap<ToolId, (usize, usize)> = HashMap::default();
    for asked in all.iter().filter(|asked| asked.is_doubtful) {
        let (brought, total) = understood.entry(asked.id.clone()).or_default();
        (*brought, *total) = (*brought + usize::from(asked.used.is_some()), *total + 1);
    }
    all.retain(|asked| {
        !asked.is_doubtful
            || matches!(understood[&asked.id], (brought @ 2.., total) if 2 * brought >= total)
    });
    all
}

/// All that a session's person, commands and hooks clearly asked for, whether or not it was on offer.
pub fn named(material: &Material<'_>, index: usize) -> Vec<ToolId> {
    let reading = Reading { material, index, session: &material.sessions.all[index] };
    let candidates = reading.by_texts().into_iter().chain(reading.by_person());
    candidates.filter(|it| !it.target.is_doubtful).map(|it| it.target.id).collect()
}

fn is_use(deed: &Deed) -> bool {
    matches!(deed.how, How::Called | How::Via(Via::Typed | Via::Read))
}

/// One session, being read for its asks.
struct Reading<'a> {
    material: &'a Material<'a>,
    index: usize,
    session: &'a Session,
}

impl Reading<'_> {
    fn text(&self, id: u32) -> &str {
        self.material.sessions.texts.get(id)
    }

    fn turn_at(&self, place: Place) -> usize {
        self.session.turns.partition_point(|turn| turn.place <= place).saturating_sub(1)
    }

    /// What was done from `start` until the turn of this number began.
    fn deeds(&self, start: Place, until: usize) -> impl Iterator<Item = &Deed> {
        let end = self.session.turns.get(until).map(|turn| turn.place);
        let later = self.session.deeds.iter().skip_while(move |deed| deed.place < start);
        later.take_while(move |deed| end.is_none_or(|end| deed.place < end))
    }

    fn asks(&self, was_used_nearby: &dyn Fn(&str) -> bool) -> Vec<Asked> {
        let mut candidates = [self.by_texts(), self.by_person(), self.by_rules()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>();
        candidates.retain(|candidate| self.was_on_offer(candidate, was_used_nearby));
        let judged =
            candidates.iter().filter_map(|it| Some((it.turn, self.judge(it, &candidates)?)));
        let mut judged: Vec<(usize, Asked)> = judged.collect();
        // A tool counts once in a turn, by the strongest evidence.
        judged.sort_by_key(|(turn, it)| {
            (*turn, it.id.clone(), !it.was_skipped, it.by, std::cmp::Reverse(it.force))
        });
        judged.dedup_by(|(later_turn, later), (turn, first)| {
            later_turn == turn && later.id == first.id
        });
        judged.into_iter().map(|(_, asked)| asked).collect()
    }

    fn was_on_offer(&self, candidate: &Candidate, was_used_nearby: &dyn Fn(&str) -> bool) -> bool {
        let (id, Material { offers, setups, catalog, .. }) = (&*candidate.target.id, self.material);
        let (offers, Some(owner)) = (&offers[self.index], owner(id)) else { return false };
        let is_gone = self.session.offers.iter().any(|it| {
            it.offer == Offer::Withdrawn && it.place <= candidate.place && self.text(it.id) == id
        });
        let was_refused = self
            .session
            .deeds
            .iter()
            .any(|it| it.how == How::CalledInVain && self.text(it.id) == id);
        if is_gone
            || was_refused
            || catalog.get(id).is_some_and(|tool| !tool.is_learnt && tool.is_explicit_only())
        {
            return false;
        }
        if offers.has_listing_for(id) {
            return offers.has(&owner)
                && (*id == *owner || self.session.offers.iter().any(|it| self.text(it.id) == id));
        }
        // A command may well name a server that this person never set up.
        let is_skill = is_skill_or_agent(id);
        let is_shown = candidate.by == Asker::Hook
            || (candidate.by == Asker::Command && is_skill)
            || offers.has(&owner)
            || was_used_nearby(&owner);
        is_shown && !setups.of(self.session).is_some_and(|setup| setup.found.hides(&owner))
    }

    /// Whether a deed does what asking for this id wanted. People and clients drop prefixes, call a
    /// sub-agent a skill, and mean a program of the same name as well.
    fn serves(&self, deed: &Deed, id: &str) -> bool {
        let (done, wanted) = (self.text(deed.id), short_name(id));
        let by_owner = || {
            owner(done).is_some_and(|owner| {
                short_name(&owner) == wanted
                    || (id.starts_with("server/")
                        && plugin_in(id).is_some()
                        && plugin_in(&owner) == plugin_in(id))
            })
        };
        let is_builtin = deed.how == How::Called && !done.contains('/');
        !is_builtin && (short_name(done).eq_ignore_ascii_case(wanted) || by_owner())
    }

    /// The calls that did some work, from a place until a turn.
    fn work(&self, start: Place, until: usize) -> usize {
        let calls =
            self.deeds(start, until).filter(|deed| deed.how == How::Called && deed.place > start);
        calls.filter(|call| !text::listed(PREPARING_TOOLS, self.text(call.id))).count()
    }

    /// None if the session ended first.
    fn judge(&self, candidate: &Candidate, all: &[Candidate]) -> Option<Asked> {
        let Candidate { target: Target { id, is_doubtful }, by, place, turn, is_complaint, .. } =
            candidate;
        let turns = &self.session.turns;
        let again = all
            .iter()
            .filter(|other| other.target.id == *id && other.turn > *turn)
            .map(|other| other.turn);
        // The next turn is in time, and so is any later one if nobody had to ask again.
        let (start, until) = match by {
            Asker::Hook => (*place, turn + 2),
            _ => (self.session.start, again.min().map_or(usize::MAX, |again| again.max(turn + 2))),
        };
        // A hook may name a tool that its server has since renamed.
        let wanted = owner(id).filter(|_| *by == Asker::Hook).unwrap_or(id.clone());
        let first = self.deeds(start, until).find(|deed| self.serves(deed, &wanted));
        let was_skipped = first.is_none_or(|deed| *is_complaint && deed.place > *place);
        let work = self.work(*place, turn + 2);
        let has_gone_on = work >= GONE_ON
            || (work > 0 && turns.iter().skip(*turn).take(2).any(|it| it.is_finished));
        let has_gone_on =
            has_gone_on && (!candidate.is_late || self.work(*place, usize::MAX) >= GONE_FAR);
        let is_skill = is_skill_or_agent(id);
        let used =
            first.filter(|deed| is_use(deed) || is_skill).map(|deed| self.text(deed.id).into());
        (!was_skipped || has_gone_on || *is_complaint).then_some(Asked {
            id: id.clone(),
            by: *by,
            from: candidate.from.clone(),
            force: candidate.force,
            session: self.index,
            place: *place,
            request: turns.iter().take(turn + 1).rfind(|it| !it.is_follow_up).or(turns.first())?.id,
            was_skipped,
            used,
            complaint: is_complaint.then(|| turns[turn + 1].id),
            is_doubtful: *is_doubtful,
        })
    }
}
