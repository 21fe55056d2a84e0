//! What all connections to one cluster answer to: they reach the same cluster, and spare a refused login.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Arc, OnceLock},
    time::Duration,
};

use lagtop_common::model::{human, text::printable};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Fault;
use crate::{
    cluster::{ClusterError, ErrorKind, Traffic},
    route::Address,
};

/// A pause is as long as logins have been refused, within these limits.
const SHORTEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);
/// MSK's smallest brokers take four new IAM connections a second. The tenth more allows for uneven delays.
const PACED_LOGINS: usize = 4;
pub const PACE_WINDOW: Duration = Duration::from_millis(1_100);

type Learner = Box<dyn FnOnce(&str) + Send>;

#[derive(Default)]
pub struct Admission {
    /// From the first connection, which can only be to a bootstrap address.
    cluster_id: OnceLock<Option<String>>,
    pub learner: Mutex<Option<Learner>>,
    /// The ids of clusters that must not be changed, and why.
    pub forbidden: Mutex<HashMap<String, String>>,
    pub logins: Mutex<Logins>,
    pub traffic: Arc<Mutex<Traffic>>,
    /// Every broker's address, by the latest metadata.
    pub advertised: Mutex<Vec<Address>>,
}

impl Admission {
    pub fn cluster_id(&self) -> Option<&str> {
        self.cluster_id.get()?.as_deref()
    }

    /// Brokers advertise addresses as they see them, and from here one may lead anywhere.
    pub fn check_cluster(&self, found: Option<String>) -> Result<(), Fault> {
        let opened = self.cluster_id.get_or_init(|| found.clone());
        if found != *opened {
            let [found, opened] = [&found, opened]
                .map(|id| format!("{:.100}", printable(id.as_deref().unwrap_or("(no id)"))));
            return Err(Fault::WrongCluster { found, opened });
        }
        if let Some((learn, id)) = self.learner.lock().take().zip(found) {
            learn(&id);
        }
        Ok(())
    }

    pub fn allow_changes(&self) -> Result<(), ClusterError> {
        let forbidden = self.forbidden.lock();
        let why = self.cluster_id().and_then(|id| forbidden.get(id));
        why.map_or(Ok(()), |why| {
            Err(ClusterError::new(ErrorKind::WrongCluster, why))
        })
    }
}

/// Directories lock an account after a few refusals, at whichever brokers. So there is one pause for all.
#[derive(Default)]
pub struct Logins {
    ever_accepted: bool,
    refused_by: HashSet<Address>,
    pause: Option<Pause>,
    /// When the latest paced logins began, oldest first.
    paced: HashMap<Address, VecDeque<Instant>>,
}

struct Pause {
    why: String,
    refused_since: Instant,
    until: Instant,
}

impl Pause {
    fn restart(&mut self, now: Instant) {
        self.until = now + (now - self.refused_since).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

impl Logins {
    /// Whether to try now. Once the credentials have worked, one broker's refusal closes no other.
    pub fn ask(&mut self, address: &Address, now: Instant) -> Result<(), Fault> {
        let is_doubtful = !self.ever_accepted || self.refused_by.contains(address);
        match self.pause.as_mut().filter(|_| is_doubtful) {
            Some(pause) if now < pause.until => {
                let left = human::span(Duration::from_secs((pause.until - now).as_secs() + 1));
                let why = &pause.why;
                let text = format!("next login in {left}, to spare the account a lockout: {why}");
                Err(Fault::Paused(text))
            }
            // This attempt stands for all that are waiting.
            Some(pause) => {
                pause.restart(now);
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Counts a login that begins now, or says when to ask again.
    pub fn pace(&mut self, address: &Address, now: Instant) -> Result<(), Instant> {
        let recent = self.paced.entry(address.clone()).or_default();
        recent.retain(|began| now < *began + PACE_WINDOW);
        if recent.len() >= PACED_LOGINS {
            return Err(recent[0] + PACE_WINDOW);
        }
        recent.push_back(now);
        Ok(())
    }

    pub fn refused(&mut self, address: &Address, why: String, now: Instant) {
        self.refused_by.insert(address.clone());
        let refused_since = self.pause.take().map_or(now, |pause| pause.refused_since);
        let pause = Pause {
            why,
            refused_since,
            until: now,
        };
        self.pause.insert(pause).restart(now);
    }

    pub fn accepted(&mut self, address: &Address) {
        if self.refused_by.contains(address) || !self.ever_accepted {
            self.refused_by.clear();
            self.pause = None;
        }
        self.ever_accepted = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_broker_gets_four_paced_logins_a_second() {
        let brokers = Address::parse_list("a,b").unwrap();
        let (mut logins, start) = (Logins::default(), Instant::now());
        let later = start + PACE_WINDOW;
        let answers = [(); 5].map(|()| logins.pace(&brokers[0], start));
        assert_eq!(answers, [Ok(()), Ok(()), Ok(()), Ok(()), Err(later)]);
        assert_eq!(logins.pace(&brokers[1], start), Ok(()));
        assert_eq!(logins.pace(&brokers[0], later), Ok(()));
    }

    #[test]
    fn refused_logins_are_tried_ever_more_rarely_however_many_brokers_there_are() {
        let brokers = Address::parse_list("a,b,c").unwrap();
        let (mut logins, start, mut attempts) = (Logins::default(), Instant::now(), Vec::new());
        for second in (0..3_000).step_by(2) {
            let now = start + Duration::from_secs(second);
            for broker in &brokers {
                if logins.ask(broker, now).is_ok() {
                    logins.refused(broker, "no".into(), now);
                    attempts.push(second);
                }
            }
        }
        assert_eq!(attempts, [0, 30, 60, 120, 240, 480, 960, 1_860, 2_760]);

        logins.accepted(&brokers[0]);
        logins.refused(&brokers[1], "no".into(), start);
        let allowed = brokers.iter().map(|it| logins.ask(it, start).is_ok());
        assert_eq!(Vec::from_iter(allowed), [true, false, true]);
    }
}
