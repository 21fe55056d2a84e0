//! Offsets, shifts, times and partitions as people type them. What could mean two things is refused.

use jiff::{civil, fmt::strtime, tz::TimeZone};

use super::TopicSelection;
use crate::common::model::{Offset, Timestamp, TopicPartition, human::parse_span};

/// Day and month are never both numbers unless the year leads.
const DATE_SHAPES: [&str; 7] = [
    "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y",
];
const CLOCK_SHAPES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M%p", "%I%p"];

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

/// A moment: `1h ago`, `14:30`, `yesterday 9:00`, `2026-01-31 12:00+01:00`, or a Unix time.
/// Without a zone it is UTC, as in Kafka's tool; the word `local` at the end takes this machine's.
pub fn time(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let text = text.trim();
    let words = text.to_lowercase();
    if words == "now" {
        return Ok(now);
    }
    let span = words.strip_suffix("ago").or(words.strip_prefix('-'));
    // The span parser would read `14:30:00` as fourteen and a half hours, and `+1h` as `1h`.
    if let Some(span) = parse_span(span.unwrap_or(&words))
        .ok()
        .filter(|_| !words.contains([':', '+']))
    {
        return Ok(now - span);
    }
    let time = unix_time(text)
        .or_else(|| zoned_time(text))
        .or_else(|| calendar_time(&words, now));
    time.ok_or_else(|| {
        let numbers = words.split(['/', '.', '-']).take(2);
        let short = numbers.filter(|part| part.parse::<u8>().is_ok()).count();
        if short == 2 {
            format!(
                "{text:?} could be day first or month first; put the year first, like 2026-01-31"
            )
        } else {
            format!(
                "{text:?} is not a time; write it like \"1h ago\", 14:30 or \"2026-01-31 12:00\""
            )
        }
    })
}

fn unix_time(text: &str) -> Option<Timestamp> {
    let number = i64::try_from(text.parse::<u64>().ok()?).ok()?;
    match text.len() {
        10 => Some(Timestamp(number * 1000)),
        13 => Some(Timestamp(number)),
        _ => None,
    }
}

fn zoned_time(text: &str) -> Option<Timestamp> {
    let instant = (text.parse::<jiff::Timestamp>().ok())
        .or_else(|| Some(text.parse::<jiff::ZonedDateTime>().ok()?.timestamp()))
        .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()))?;
    Some(Timestamp(instant.as_millisecond()))
}

fn calendar_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let text = text
        .replace(',', " ")
        .replace(" am", "am")
        .replace(" pm", "pm");
    let mut words: Vec<_> = text.split_whitespace().collect();
    let zone = match words.last().and_then(|word| named_zone(word)) {
        Some(zone) => {
            words.pop();
            zone
        }
        None => TimeZone::UTC,
    };
    // ISO 8601 joins the date and the clock with a `T`.
    if let [joined] = words[..]
        && joined.starts_with(|first: char| first.is_ascii_digit())
        && let Some((date, clock)) = joined.split_once('t')
        && clock.contains(':')
    {
        words = vec![date, clock];
    }
    let clock = words
        .last()
        .and_then(|word| parse_as(word, &CLOCK_SHAPES)?.to_time().ok());
    if clock.is_some() {
        words.pop();
    }
    let today = zone.to_datetime(now.to_jiff()?).date();
    let date = match words.join(" ").as_str() {
        "" if clock.is_none() => return None,
        "" | "today" => today,
        "yesterday" => today.yesterday().ok()?,
        // A two-digit year would be taken for the first century.
        date => {
            (parse_as(date, &DATE_SHAPES)?.to_date().ok()).filter(|date| date.year() >= 1000)?
        }
    };
    let wall_clock = date.to_datetime(clock.unwrap_or(civil::Time::midnight()));
    let instant = zone.to_ambiguous_timestamp(wall_clock).unambiguous().ok()?;
    Some(Timestamp(instant.as_millisecond()))
}

fn named_zone(word: &str) -> Option<TimeZone> {
    match word {
        "utc" | "gmt" | "z" => Some(TimeZone::UTC),
        "local" => Some(TimeZone::system()),
        offset => Some(TimeZone::fixed(parse_as(offset, &["%:z", "%z"])?.offset()?)),
    }
}

fn parse_as(text: &str, shapes: &[&str]) -> Option<strtime::BrokenDownTime> {
    shapes
        .iter()
        .find_map(|shape| strtime::parse(shape, text).ok())
}

/// A time in UTC and, where that differs, in `zone`, so that a mistaken zone shows.
pub fn echo_time(time: Timestamp, zone: &TimeZone) -> String {
    let Some(instant) = time.to_jiff() else {
        return time.to_string();
    };
    let utc = instant.strftime("%Y-%m-%d %H:%M:%S UTC");
    if zone.to_offset(instant).is_zero() {
        return utc.to_string();
    }
    let local = instant.to_zoned_datetime(zone.clone());
    format!("{utc} ({})", local.strftime("%Y-%m-%d %H:%M:%S %:z here"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-01-31T12:00:00Z
    const NOON: Timestamp = Timestamp(1_769_860_800_000);

    #[test]
    fn one_moment_can_be_typed_in_many_ways() {
        let now = NOON + std::time::Duration::from_secs(5400);
        for text in [
            "2026-01-31T12:00:00.000",
            "2026-01-31T12:00:00.000Z",
            "2026-01-31T17:30:00.000+05:30",
            "2026-01-31T17:30:00+0530",
            "2026-01-31T07:00:00.000-05",
            "2026-01-31 13:00 +01:00",
            "2026-01-31 12:00 UTC",
            "2026/01/31 12:00:00",
            "31 Jan 2026 12:00",
            "January 31, 2026 12:00 PM",
            "Sat, 31 Jan 2026 13:00:00 +0100",
            "12:00",
            "12:00:00",
            "today 12pm",
            "1h30m ago",
            "90 minutes ago",
            "-90m",
            "PT1H30M",
            "1769860800",
            "1769860800000",
        ] {
            assert_eq!(time(text, now), Ok(NOON), "{text}");
        }
        assert_eq!(time("yesterday", now), time("2026-01-30", now));
        assert_eq!(time("12:00:00.5", now), Ok(Timestamp(NOON.0 + 500)));
    }

    #[test]
    fn a_doubtful_time_is_refused() {
        for text in ["01/02/2026", "1.2.2026 12:00", "01/02/03", "26-01-31"] {
            assert!(
                time(text, NOON).unwrap_err().contains("year first"),
                "{text}"
            );
        }
        for text in [
            "",
            "utc",
            "5",
            "2026-02-30",
            "25:00",
            "12:00 CST",
            "soon",
            "+1h",
        ] {
            assert!(time(text, NOON).is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_is_echoed_in_both_zones() {
        assert_eq!(
            echo_time(NOON, &TimeZone::fixed(jiff::tz::offset(-5))),
            "2026-01-31 12:00:00 UTC (2026-01-31 07:00:00 -05:00 here)"
        );
    }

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
