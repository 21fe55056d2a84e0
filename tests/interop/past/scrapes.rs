//! What an exporter that has only just started says.

use crate::support::{Server, http, wait_for};

/// For a slow machine's commits, and a consumer that takes its time to leave.
const SLACK_SECONDS: f64 = 8.0;
/// An age that is interpolated between two lookups is off by more where records came unevenly.
const ESTIMATE_SECONDS: f64 = 20.0;

#[derive(Debug)]
pub struct Scrape(String);

impl Scrape {
    /// The next page that has verdicts.
    pub fn of(exporter: &Server) -> Self {
        wait_for("a page with verdicts", || {
            let page = http::get(&exporter.address, "/metrics")?;
            page.contains("_verdict{").then_some(Self(page))
        })
    }

    /// A metric's second label, if it has one, and its value.
    fn find(&self, metric: &str, group: &str) -> Option<(&str, f64)> {
        let start = format!("lagtop_consumergroup_{metric}{{consumergroup=\"{group}\"");
        let rest = self.0.lines().find_map(|it| it.strip_prefix(&start))?;
        let label = rest.split('"').nth(1).unwrap_or_default();
        Some((label, rest.rsplit(' ').next()?.parse().ok()?))
    }

    pub fn verdict(&self, group: &str) -> &str {
        self.find("verdict", group).map_or("", |(name, _)| name)
    }

    pub fn has_verdicts(&self, verdicts: &[(&str, &str)]) -> bool {
        (verdicts.iter()).all(|(group, verdict)| self.verdict(group) == *verdict)
    }

    /// The bound, and the time.
    pub fn began(&self, group: &str) -> Option<(&str, f64)> {
        self.find("trouble_since_timestamp_seconds", group)
    }

    #[track_caller]
    pub fn assert_began(&self, group: &str, cued_at: f64) {
        let began = self.began(group);
        let is_right =
            |(bound, at): (&str, f64)| bound != "at_least" && (at - cued_at).abs() <= SLACK_SECONDS;
        assert!(began.is_some_and(is_right), "{group}: {began:?}, {cued_at}");
    }

    /// It may know less than the truth, but nothing else.
    #[track_caller]
    pub fn assert_not_made_up(&self, group: &str, cued_at: f64) {
        match self.began(group) {
            Some(("at_least", at)) => assert!(at >= cued_at - SLACK_SECONDS, "{group}: {at}"),
            Some(("about", at)) => {
                assert!((at - cued_at).abs() <= ESTIMATE_SECONDS, "{group}: {at}")
            }
            Some(_) => self.assert_began(group, cued_at),
            None => assert_eq!(self.verdict(group), "unknown", "{group}"),
        }
    }
}
