//! What is typed after `/`: parts of names, globs and verdicts, each of which `!` turns round.

use lagtop_watch::lag::{GroupView, Verdict};
use wildmatch::WildMatch;

const ABANDONED: &str = "abandoned";

#[derive(Default)]
pub struct Filter {
    /// A row needs one of these, and also one of the verdicts.
    names: Vec<Term>,
    verdicts: Vec<Term>,
    unwanted: Vec<Term>,
}

struct Term {
    word: String,
    /// A glob is matched against the whole name, and a plain word anywhere in it. Case does not count.
    pattern: WildMatch,
}

impl Term {
    fn is_verdict(&self) -> bool {
        self.word == ABANDONED || Verdict::ALL.iter().any(|it| it.name() == self.word)
    }

    fn describes(&self, group: &GroupView) -> bool {
        self.word == group.verdict.name() || (group.abandoned && self.word == ABANDONED)
    }
}

impl Filter {
    pub fn new(typed: &str) -> Self {
        let mut text = typed.to_lowercase();
        // Verdicts may be typed as they stand on screen.
        for verdict in Verdict::ALL {
            text = text.replace(verdict.label(), verdict.name());
        }
        let mut filter = Self::default();
        for word in text.split_whitespace().filter(|word| *word != "!") {
            let bare = word.strip_prefix('!').unwrap_or(word);
            let term = Term {
                word: bare.to_owned(),
                pattern: match bare.contains(['*', '?']) {
                    true => WildMatch::new_case_insensitive(bare),
                    false => WildMatch::new_case_insensitive(&format!("*{bare}*")),
                },
            };
            match word.starts_with('!') {
                true => filter.unwanted.push(term),
                false if term.is_verdict() => filter.verdicts.push(term),
                false => filter.names.push(term),
            }
        }
        filter
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.verdicts.is_empty() && self.unwanted.is_empty()
    }

    /// Whether one of the names is asked for, or none in particular is.
    pub fn wants_one_of<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let is_wanted = |name| self.names.iter().any(|term| term.pattern.matches(name));
        self.names.is_empty() || names.into_iter().any(is_wanted)
    }

    /// A row is found by its own name or a related one, and by the verdicts of the groups that it concerns.
    /// Only its own name hides it: `!ci-*` must not hide a topic because a CI job once read it.
    pub fn shows<'a>(
        &self,
        name: &'a str,
        related: impl IntoIterator<Item = &'a str>,
        groups: impl IntoIterator<Item = &'a GroupView, IntoIter: Clone>,
    ) -> bool {
        let groups = groups.into_iter();
        let finds = |term: &Term| {
            term.pattern.matches(name) || groups.clone().any(|group| term.describes(group))
        };
        let hides = |term: &Term| {
            let mut groups = groups.clone().peekable();
            term.pattern.matches(name)
                || (groups.peek().is_some() && groups.all(|group| term.describes(group)))
        };
        (self.verdicts.is_empty() || self.verdicts.iter().any(finds))
            && !self.unwanted.iter().any(hides)
            && self.wants_one_of(related.into_iter().chain([name]))
    }
}
