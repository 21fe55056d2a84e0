//! Offsets, shifts, times and partitions as people type them. What could mean two things is refused.

mod time;

use lagtop_common::model::{Offset, TopicPartition};

pub use self::time::{echo_time, local_time, time, zone_name};
use super::TopicSelection;

/// A whole number with an optional sign and thousands separators: `-1,204,331`.
pub fn shift(text: &str) -> Result<i64, String> {
    let text = text.trim();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let groups: Vec<_> = digits
        .split([',', '_', ' ', '\'', '\u{a0}', '\u{202f}'])
        .collect();
    let is_digits = |group: &&str| !group.is_empty() && group.bytes().all(|b| b.is_ascii_digit());
    let in_thousands =
        groups.len() == 1 || (groups[0].len() <= 3 && groups[1..].iter().all(|g| g.len() == 3));
    if !groups.iter().all(is_digits) || !in_thousands {
        return Err(format!("{text:?} is not a whole number, like 1200"));
    }
    format!("{}{}", &text[..text.len() - digits.len()], groups.concat())
        .parse()
        .map_err(|_| format!("{text} is larger than any offset"))
}

pub fn offset(text: &str) -> Result<Offset, String> {
    match shift(text)? {
        offset @ 0.. => Ok(offset),
        negative => Err(format!("{negative} is not an offset; offsets start at 0")),
    }
}

/// `orders`, or `orders:0,1,2`.
pub fn topic(text: &str) -> Result<TopicSelection, String> {
    let (topic, list) = match text.split_once([':', '/']) {
        Some((topic, list)) => (topic, Some(list)),
        None => (text, None),
    };
    if topic.is_empty() {
        return Err("the topic's name is missing; write it like orders or orders:0,1".to_owned());
    }
    let number = |text: &str| match text.trim().parse() {
        Ok(partition @ 0..) => Ok(partition),
        _ => Err(format!(
            "{text:?} is not a partition number; write it like orders:0,1"
        )),
    };
    Ok(TopicSelection {
        topic: topic.into(),
        partitions: list
            .map(|list| list.split(',').map(number).collect())
            .transpose()?,
    })
}

/// `orders:3`, or `orders/3` as lagtop shows it.
pub fn partition(text: &str) -> Result<TopicPartition, String> {
    let chosen = topic(text)?;
    match chosen.partitions.as_deref() {
        Some(&[number]) => Ok(TopicPartition::new(chosen.topic, number)),
        _ => Err(format!("name one partition, like {}:0", chosen.topic)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_count_only_between_thousands() {
        assert_eq!(offset(" 1,204,331 "), Ok(1_204_331));
        assert_eq!(shift("-1_000"), Ok(-1000));
        assert_eq!(shift("+7"), Ok(7));
        for text in [
            "",
            "-1",
            "1,2",
            "1.234",
            "12O",
            "1e3",
            "9223372036854775808",
        ] {
            assert!(offset(text).is_err(), "{text}");
        }
    }

    #[test]
    fn partitions_follow_a_colon() {
        assert_eq!(topic("a:2, 0").unwrap().partitions, Some(vec![2, 0]));
        assert_eq!(topic("a").unwrap().partitions, None);
        assert!(
            ["a:", ":1", "a:-1", "a:1-3"]
                .iter()
                .all(|t| topic(t).is_err())
        );
    }
}
