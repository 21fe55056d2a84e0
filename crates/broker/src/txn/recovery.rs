//! What start-up makes of the replayed states, and of the transactions that are open in the logs.

use lagtop_common::{format::batch::Producer, model::Offset};

use super::{Coordinator, Partition, State, state::Phase};

/// What to do with a transaction that is open in a log.
#[derive(Debug, PartialEq, Eq)]
pub enum Settlement {
    LeaveOpen,
    /// The id, if it is still known, is held until [`Coordinator::release`], so that its next
    /// transaction cannot run into this one.
    Mark {
        commit: bool,
        held: Option<String>,
    },
}

impl Coordinator {
    /// Fences every producer from before the machine restarted. Such a producer cannot know which of its
    /// records survived, so it must not be allowed to commit the rest.
    ///
    /// Every start derives this again, so it need not be written, and a full disk cannot stop it.
    pub fn fence_earlier_boots(&mut self) {
        let boot_id = self.boot_id;
        let earlier = self.states.iter().filter(|(_, it)| it.boot_id != boot_id);
        let fenced: Vec<_> = earlier.map(|(id, it)| (id.clone(), it.fenced())).collect();
        for (id, state) in fenced {
            self.apply(id, Some(State { boot_id, ..state }));
        }
    }

    /// The states to write so that the producers of an earlier boot, which lost nothing, are not fenced.
    pub fn carried_over(&self, from_boot: u128) -> Vec<(String, State)> {
        let boot_id = self.boot_id;
        (self.states.iter())
            .filter(|(_, state)| state.boot_id == from_boot && from_boot != boot_id)
            .map(|(id, state)| {
                (
                    id.clone(),
                    State {
                        boot_id,
                        ..state.clone()
                    },
                )
            })
            .collect()
    }

    /// Fences every producer for good. The states are in force already, and are returned to be written.
    pub fn retire_all(&mut self) -> Vec<(String, State)> {
        let retired = self
            .states
            .iter()
            .map(|(id, it)| (id.clone(), it.retired()));
        let retired: Vec<_> = retired.collect();
        for (id, state) in &retired {
            self.apply(id.clone(), Some(state.clone()));
        }
        retired
    }

    /// A log has a batch from this producer. If its epoch is news, the record that gave it out is lost.
    pub fn witness(&mut self, producer: Producer) {
        let owner = self.ids_by_producer.get(&producer.id);
        if let Some((id, state)) = owner.and_then(|id| self.states.get_key_value(id))
            && state.producer.epoch < producer.epoch
        {
            let state = State {
                producer,
                ..state.clone()
            };
            self.apply(id.clone(), Some(state.fenced()));
        }
    }

    pub fn producer_ids(&self) -> impl Iterator<Item = i64> {
        self.ids_by_producer.keys().copied()
    }

    /// Decides a transaction that starts at `first` in a log just recovered.
    pub fn settle(&mut self, writer: Producer, partition: Partition, first: Offset) -> Settlement {
        let Some((id, state)) = self.owner_of(writer.id) else {
            return Settlement::Mark {
                commit: false,
                held: None,
            };
        };
        let commit = state.last_commit.as_ref().is_some_and(|commit| {
            let place = commit.ends.binary_search_by_key(&partition, |(it, _)| *it);
            commit.producer_id == writer.id && place.is_ok_and(|place| first < commit.ends[place].1)
        });
        if !commit && state.producer == writer && state.covers(&partition) {
            return Settlement::LeaveOpen;
        }
        let (id, committed) = (id.clone(), state.phase == Phase::Ended { committed: true });
        self.closing.insert(id.clone(), committed);
        Settlement::Mark {
            commit,
            held: Some(id),
        }
    }

    fn owner_of(&self, producer_id: i64) -> Option<(&String, &State)> {
        match self.ids_by_producer.get(&producer_id) {
            Some(id) => self.states.get_key_value(id),
            // An id that has since run out of epochs has a new producer id.
            None => self.states.iter().find(|(_, state)| {
                (state.last_commit.as_ref()).is_some_and(|it| it.producer_id == producer_id)
            }),
        }
    }
}
