//! Questions to servers, asked at once and within one time limit.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::probe::{self, Credentials, Failure, Reply, Target};

/// The most of a reply that is read. A page of certificate requests is about 1 MiB.
const MAX_REPLY: usize = 4 << 20;

/// A GET, and who sends it.
#[derive(Clone)]
pub struct Question {
    pub target: Target,
    pub credentials: Arc<Credentials>,
}

/// What came of a [`Question`].
pub type Answer = Result<Reply, Failure>;

impl Question {
    /// The same server and identity, for another path. One that no URL can hold gives `None`.
    pub fn about(&self, path: &str) -> Option<Self> {
        Some(Self {
            target: Target::parse(&format!("{}{path}", self.origin())).ok()?,
            credentials: self.credentials.clone(),
        })
    }

    /// The server's URL, without a path.
    pub fn origin(&self) -> String {
        let scheme = if self.target.is_tls() {
            "https"
        } else {
            "http"
        };
        format!("{scheme}://{}", self.target.authority())
    }
}

/// The answers in order; `None` for no question, or for want of a thread.
pub fn all(questions: Vec<Option<Question>>, limit: Duration) -> Vec<Option<Answer>> {
    let deadline = Instant::now() + limit;
    let mut pending = Vec::new();
    for question in questions {
        let slot = Arc::new(OnceLock::new());
        let filled = slot.clone();
        let thread = question.and_then(
            |Question {
                 target,
                 credentials,
             }| {
                let job = move || {
                    drop(filled.set(probe::fetch(&target, &credentials, deadline, MAX_REPLY).0))
                };
                probe::spawn(Box::new(job))
            },
        );
        pending.push((thread, slot));
    }
    let mut answers = Vec::new();
    for (thread, slot) in pending {
        drop(thread.map(|thread| thread.join()));
        answers.push(Arc::into_inner(slot).and_then(OnceLock::into_inner));
    }
    answers
}

/// The answer to one question.
pub fn one(question: Option<Question>, limit: Duration) -> Option<Answer> {
    all(vec![question], limit).pop()?
}
