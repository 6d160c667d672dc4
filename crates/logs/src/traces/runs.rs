//! A trace is usually one run of an agent. Under a batch job's span, or a connection's, it is many.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::span::{Role, Span};
use super::trace::{ancestors, is_in_a_call, request_in, session_of};

/// The spans of one request, the earliest first. There is at least one.
#[derive(Serialize, Deserialize)]
pub struct Run<'a> {
    /// Tells it from the others of its trace. It is empty for the first to end, so that a run keeps
    /// its id when more follow.
    pub name: String,
    pub spans: Cow<'a, [Span]>,
}

impl Run<'_> {
    pub fn session(&self) -> &str {
        session_of(&self.spans).unwrap_or(&self.spans[0].trace)
    }
}

/// Steps that belong together.
struct Group<'a> {
    session: Option<&'a (u8, String)>,
    request: Option<&'a str>,
    /// The outermost spans of its work.
    heads: Vec<&'a Span>,
}

struct Tree<'a> {
    spans: &'a [Span],
    by_id: HashMap<&'a str, &'a Span>,
    /// The sessions that are named in the best way that the trace has.
    sessions: HashSet<&'a str>,
}

/// Parts a trace where its outermost steps have different sessions, or its agents different requests.
pub fn runs(spans: &[Span]) -> Vec<Run<'_>> {
    let parted = Tree::of(spans).and_then(|tree| tree.parted());
    parted.unwrap_or_else(|| vec![Run { name: String::new(), spans: spans.into() }])
}

impl<'a> Tree<'a> {
    /// None if nothing in the spans could part them.
    fn of(spans: &'a [Span]) -> Option<Self> {
        let names = spans.iter().filter_map(|span| Some(&span.session.as_ref()?.1));
        let requests = spans.iter().filter_map(|span| Some(&span.request.as_ref()?.1));
        if names.clone().all_equal() && requests.clone().all_equal() {
            return None;
        }
        let by_id = spans.iter().map(|span| (&*span.id, span)).collect();
        let mut tree = Tree { spans, by_id, sessions: HashSet::default() };
        // A sub-agent has a session of its own, and is still part of its caller's run.
        let named = spans.iter().filter(|span| !is_in_a_call(span, &tree.by_id));
        let best = named.filter_map(|span| span.session.as_ref()).min_set_by_key(|it| it.0);
        tree.sessions = best.into_iter().map(|(_, name)| name.as_str()).collect();
        Some(tree)
    }

    fn session(&self, span: &'a Span) -> Option<&'a (u8, String)> {
        span.session
            .as_ref()
            .filter(|it| self.sessions.contains(&*it.1) && !is_in_a_call(span, &self.by_id))
    }

    /// For each span, the outermost step that it is part of.
    fn heads(&self) -> Vec<Option<&'a Span>> {
        let (mut within, mut spanning) = (HashMap::default(), HashSet::default());
        for (span, (_, name)) in self.spans.iter().filter_map(|it| Some((it, self.session(it)?))) {
            let outer = ancestors(span, &self.by_id).filter(|it| self.session(it).is_none());
            spanning.extend(
                outer.map(|it| &*it.id).filter(|id| *within.entry(*id).or_insert(name) != name),
            );
        }
        let is_step = |span: &&Span| span.role != Role::Other && !spanning.contains(&*span.id);
        let head =
            |span| std::iter::once(span).chain(ancestors(span, &self.by_id)).filter(is_step).last();
        self.spans.iter().map(head).collect()
    }

    fn parted(&self) -> Option<Vec<Run<'a>>> {
        let heads = self.heads();
        let with_heads = || self.spans.iter().zip(&heads);
        let mut members =
            with_heads().filter_map(|(span, head)| Some((&*(*head)?.id, span))).into_group_map();
        let (mut groups, mut latest) = (Vec::<Group<'_>>::new(), HashMap::default());
        // By parent, the session of the last loader that was called there.
        let mut loaded = HashMap::default();
        for (span, head) in with_heads() {
            if head.is_none() {
                loaded.extend(self.session(span).map(|session| (&*span.parent, session)));
            }
            let Some(its) = members.get(&*span.id) else { continue };
            let outer = || ancestors(span, &self.by_id);
            let session = (its.iter().filter_map(|it| self.session(it)).min_by_key(|it| it.0))
                .or_else(|| {
                    outer().find_map(|it| self.session(it).or(loaded.get(&*it.id).copied()))
                });
            // A model's own prompts change within a run, and so do those of the agents that serve one request.
            let is_asked = span.role == Role::Agent && outer().all(|it| it.request.is_none());
            let request = request_in(its.iter().copied(), &self.by_id).filter(|_| is_asked);
            let name = session.map(|it| &it.1);
            let last = if name.is_some() {
                latest.get(&name).copied()
            } else {
                groups.len().checked_sub(1)
            };
            match last.map(|at| &mut groups[at]) {
                Some(last) if last.request.zip(request).is_none_or(|(a, b)| a == b) => {
                    last.request = last.request.or(request);
                    last.heads.push(span);
                }
                _ => {
                    latest.insert(name, groups.len());
                    groups.push(Group { session, request, heads: vec![span] });
                }
            }
        }
        // Roots that only share an id are under no batch, and stay one request as any trace is.
        let is_under_a_span =
            groups.iter().flat_map(|it| &it.heads).any(|it| !it.parent.is_empty());
        if groups.len() < 2 || !is_under_a_span {
            return None;
        }
        groups.sort_by_key(|group| group.heads.iter().map(|head| head.end).max());
        let mut runs = groups.iter().map(|group| group.run(&mut members)).collect_vec();
        runs[0].name.clear();
        // What is left is no request, but a loader's span has its session's tools and arms.
        let left = with_heads().filter(|(_, head)| head.is_none()).map(|(span, _)| Span {
            role: Role::Other,
            request: None,
            tokens: [0; 3],
            ..span.clone()
        });
        let left = left.filter(|span| !span.toolsets.is_empty() || !span.exposures.is_empty());
        runs.extend(left.map(|span| Run { name: span.id.clone(), spans: vec![span].into() }));
        Some(runs)
    }
}

impl Group<'_> {
    /// Its last outermost span stands for the root.
    fn run(&self, members: &mut std::collections::HashMap<&str, Vec<&Span>>) -> Run<'static> {
        let spans = self.heads.iter().flat_map(|head| members.remove(&*head.id)).flatten().cloned();
        let mut spans =
            spans.sorted_by_key(|span| (span.start.is_none(), span.start)).collect_vec();
        let last = self.heads.iter().max_by_key(|head| head.end).map(|head| &head.id);
        if let Some(root) = spans.iter_mut().find(|span| Some(&span.id) == last) {
            root.parent.clear();
            root.session = self.session.map(|(_, name)| (0, name.clone())).or(root.session.take());
        }
        Run { name: self.heads[0].id.clone(), spans: spans.into() }
    }
}
