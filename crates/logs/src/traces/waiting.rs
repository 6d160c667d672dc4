//! A run that stops for a person's approval goes on in another trace. The two are one request, and
//! the call that waited is one call.

use toolhone_base::Outcome;

use super::span::{Role, Span};
use super::trace::Trace;
use crate::ending::Ending;
use crate::transcript::Transcript;

/// What a run leaves for the next one of its session.
pub struct Waiting<'a> {
    request: u64,
    text: &'a str,
    /// A framework said so. Otherwise its calls may be ones that never get a span.
    is_paused: bool,
    /// The name and the handle of each call that has not run.
    calls: Vec<(&'a str, u64)>,
}

/// The tools that a run calls before any model has chosen one.
fn opening_calls(spans: &[Span]) -> impl Iterator<Item = &str> {
    let model = spans.iter().find(|span| span.role == Role::Model);
    // A quick tool and the model that follows it may start in the same millisecond.
    let opening = spans.iter().filter(move |span| model.is_none_or(|it| span.start <= it.start));
    let calls = opening.filter(|span| span.role == Role::Call).filter_map(|it| it.call.as_ref());
    calls.map(|call| call.name.as_str())
}

fn denied_calls(spans: &[Span]) -> impl Iterator<Item = &str> {
    spans.iter().flat_map(|span| &span.denied).map(String::as_str)
}

impl Waiting<'_> {
    fn is_resumed_by(&self, spans: &[Span]) -> bool {
        let mut answered = opening_calls(spans).chain(denied_calls(spans));
        let mut requests = spans.iter().filter_map(|span| span.request.as_ref()).peekable();
        let asks_the_same = requests.peek().is_none() || requests.any(|it| it.1 == self.text);
        answered.any(|name| self.calls.iter().any(|call| call.0 == name))
            || (self.is_paused && asks_the_same)
    }

    /// A call that now runs has a span of its own, which takes the place of the one that waited.
    fn settle(mut self, spans: &[Span], transcript: &mut Transcript) {
        let mut take = |name| {
            let at = self.calls.iter().position(|call| call.0 == name)?;
            Some(self.calls.remove(at).1)
        };
        for handle in opening_calls(spans).filter_map(&mut take) {
            transcript.supersede(handle);
        }
        for handle in denied_calls(spans).filter_map(&mut take) {
            transcript.result(handle, Ending::new(Outcome::Denied));
        }
    }
}

impl<'a> Trace<'a> {
    /// Returns what this run leaves waiting.
    pub(super) fn begin_or_resume(
        &self,
        transcript: &mut Transcript,
        own_request: u64,
        earlier: Option<Waiting<'a>>,
    ) -> Waiting<'a> {
        let (request, text) = match earlier.filter(|it| it.is_resumed_by(self.spans)) {
            Some(earlier) => {
                let resumed = (earlier.request, earlier.text);
                // An earlier night may have seen too few of its spans to tell.
                transcript.withdraw_request(own_request);
                transcript.return_to(earlier.request);
                earlier.settle(self.spans, transcript);
                resumed
            }
            None => {
                let text = self.request();
                transcript.request(own_request, text);
                (own_request, text)
            }
        };
        Waiting { request, text, is_paused: self.is_paused(), calls: self.waiting_calls() }
    }

    /// A model that answers after a pause shows that the run went on by itself.
    fn since_last_reply(&self) -> &'a [Span] {
        &self.spans[self.spans.iter().rposition(|span| span.role == Role::Model).unwrap_or(0)..]
    }

    pub(super) fn is_paused(&self) -> bool {
        self.since_last_reply().iter().any(|span| span.is_paused)
    }

    /// The calls that paused, and those of the last reply that got no span.
    fn waiting_calls(&self) -> Vec<(&'a str, u64)> {
        let paused = self.spans.iter().filter(|span| span.is_paused);
        let paused = paused.filter_map(|it| Some((&*it.call.as_ref()?.name, self.handle(&it.id))));
        let since = self.since_last_reply();
        let has_span =
            |name: &str| since.iter().filter_map(|it| it.call.as_ref()).any(|it| it.name == name);
        let untraced = since[0].wanted.iter().filter(|name| !has_span(name));
        paused
            .chain(untraced.map(|name| (&**name, self.untraced_handle(&since[0], name))))
            .collect()
    }
}
