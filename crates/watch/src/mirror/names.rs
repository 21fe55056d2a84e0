//! Which topic is the copy of which. MirrorMaker keeps a name, or puts its alias of the source before it.

use std::collections::BTreeSet;

use lagtop_client::records::mirror_maker::{CHECKPOINTS_SUFFIX, OFFSETS_PREFIX};
use lagtop_common::model::TopicName;

/// The clusters that MirrorMaker copies from, by the topics that it keeps on this one.
pub fn source_aliases(topics: &[TopicName]) -> BTreeSet<&str> {
    let aliases = topics.iter().filter_map(|topic| {
        let offsets = || {
            topic
                .strip_prefix(OFFSETS_PREFIX)?
                .strip_suffix(".internal")
        };
        topic.strip_suffix(CHECKPOINTS_SUFFIX).or_else(offsets)
    });
    aliases.collect()
}

/// The topics of `target` that fit `topic` of the cluster named `source` best. More than one is a tie.
///
/// A cluster can have both its own `orders` and the copy `prod.orders`, so a known prefix wins over none.
pub fn copy_of<'a>(topic: &str, source: &str, target: &'a [TopicName]) -> Vec<&'a TopicName> {
    fn prefix<'a>(longer: &'a str, shorter: &str) -> Option<&'a str> {
        longer.strip_suffix(shorter)?.strip_suffix('.')
    }
    let aliases = source_aliases(target);
    let rank = |name: &str| match (prefix(name, topic), prefix(topic, name)) {
        (Some(alias), _) if alias == source => Some(0),
        (Some(alias), _) if aliases.contains(alias) => Some(1),
        _ if name == topic => Some(2),
        // The second is the way back, from a copy to its original.
        (Some(alias), _) | (_, Some(alias)) if !alias.contains('.') => Some(3),
        _ => None,
    };
    let ranked = target.iter().filter_map(|name| Some((rank(name)?, name)));
    let ranked = Vec::from_iter(ranked);
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    let fitting = ranked.into_iter().filter(|(rank, _)| Some(*rank) == best);
    fitting.map(|(_, name)| name).collect()
}
