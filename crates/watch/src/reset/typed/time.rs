//! Times as people type them and as logs print them.

use std::{sync::LazyLock, time::Duration};

use jiff::{
    civil,
    fmt::strtime,
    tz::{AmbiguousOffset, TimeZone},
};
use lagtop_common::model::{
    Timestamp,
    human::{parse_span, span},
};
use regex_lite::Regex;

/// Day and month are never both numbers unless the year leads.
const DATE_SHAPES: [&str; 7] = [
    "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y",
];
const CLOCK_SHAPES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M%p", "%I%p"];
/// Go's default, then `date` in the common locales, each without the name of its zone.
const LOG_SHAPES: [&str; 6] = [
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %I:%M:%S %p %Y",
    "%a %d %b %H:%M:%S %Y",
    "%a %d %b %Y %H:%M:%S",
    "%a %d %b %Y %I:%M:%S %p",
];

static SECONDS_AND_COMMA: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(:\d\d:\d\d),(\d)").expect("the pattern is fixed"));

/// A moment: `1h ago`, `14:30`, `yesterday 9:00`, `2026-01-31 12:00+01:00`, or a Unix time.
/// Without a zone it is UTC, as commands print it and Kafka's tool reads it. The word `local` at the end takes
/// this machine's zone.
pub fn time(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    time_in(text, now, &TimeZone::UTC, &TimeZone::system())
}

/// The same for a screen that shows its times in `zone`, which a time without one is then in.
pub fn local_time(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, String> {
    time_in(text, now, zone, zone)
}

fn time_in(
    text: &str,
    now: Timestamp,
    assumed: &TimeZone,
    local: &TimeZone,
) -> Result<Timestamp, String> {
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
        .map(Ok)
        .or_else(|| calendar_time(&words, now, assumed, local))
        .or_else(|| log_time(text, local));
    time.unwrap_or_else(|| {
        let numbers = words.split(['/', '.', '-']).take(2);
        let short = numbers.filter(|part| part.parse::<u8>().is_ok()).count();
        Err(if short == 2 {
            format!(
                "{text:?} could be day first or month first; put the year first, like 2026-01-31"
            )
        } else {
            format!(
                "{text:?} is not a time; write it like \"1h ago\", 14:30 or \"2026-01-31 12:00\""
            )
        })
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

/// A zone's abbreviation counts only if it is this machine's: CST and IST each stand for three zones.
fn log_time(text: &str, local: &TimeZone) -> Option<Result<Timestamp, String>> {
    let words: Vec<_> = text.split_whitespace().collect();
    let (parsed, label) = (0..words.len()).rev().take(2).find_map(|index| {
        let rest = [&words[..index], &words[index + 1..]].concat().join(" ");
        // `+03` would pass for a year.
        let parsed = parse_as(&rest, &LOG_SHAPES).filter(|parsed| parsed.year() >= Some(1000))?;
        Some((parsed, words[index]))
    })?;
    let wall_clock = parsed.to_datetime().ok()?;
    if let Some(zone) = parsed
        .offset()
        .map(TimeZone::fixed)
        .or_else(|| named_zone(&label.to_lowercase(), local))
    {
        return Some(instant_of(wall_clock, &zone));
    }
    let readings = local.to_ambiguous_timestamp(wall_clock);
    let mut readings = [readings.earlier(), readings.later()].into_iter().flatten();
    let found = readings.find(|instant| local.to_offset_info(*instant).abbreviation() == label);
    Some(found.map(|instant| Timestamp(instant.as_millisecond())).ok_or_else(|| {
        format!("{label:?} is not this machine's zone then, and could stand for several; put an offset like +01:00 in its place")
    }))
}

fn instant_of(wall_clock: civil::DateTime, zone: &TimeZone) -> Result<Timestamp, String> {
    let readings = zone.to_ambiguous_timestamp(wall_clock);
    match (readings.offset(), readings.unambiguous()) {
        (AmbiguousOffset::Fold { before, after }, _) => Err(format!(
            "{wall_clock} occurs twice here, as the clocks go back; end it with the offset, {before} for the first or {after} for the second"
        )),
        (AmbiguousOffset::Gap { .. }, _) => Err(format!(
            "{wall_clock} does not occur here, as the clocks go forward; give it in UTC"
        )),
        (_, Ok(instant)) => Ok(Timestamp(instant.as_millisecond())),
        (_, Err(error)) => Err(error.to_string()),
    }
}

fn calendar_time(
    text: &str,
    now: Timestamp,
    assumed: &TimeZone,
    local: &TimeZone,
) -> Option<Result<Timestamp, String>> {
    // Log4j and Python put a comma before the milliseconds, and Kafka's logs brackets around it all.
    let text = text.trim_matches(['[', ']']);
    let text = SECONDS_AND_COMMA
        .replace(text, "$1.$2")
        .replace(',', " ")
        .replace(" am", "am")
        .replace(" pm", "pm");
    let mut words: Vec<_> = text.split_whitespace().collect();
    let named = words.last().and_then(|word| named_zone(word, local));
    words.pop_if(|_| named.is_some());
    let zone = named.as_ref().unwrap_or(assumed);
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
    Some(match instant_of(wall_clock, zone) {
        Ok(time) if named.is_none() && time > now => Err(in_the_future(time, now, zone, local)),
        time => time,
    })
}

/// A reset to such a time would skip every unread record.
fn in_the_future(time: Timestamp, now: Timestamp, assumed: &TimeZone, local: &TimeZone) -> String {
    let (ahead, read) = (time.since(now).as_secs().max(1), zone_name(assumed, time));
    let remedy = match zone_name(local, time) {
        here if here != read => format!("\"local\" for {here}"),
        _ if read == "UTC" => "its offset, like +01:00".to_owned(),
        _ => "UTC, or with an offset".to_owned(),
    };
    format!(
        "read as {read}, that is in the future by {}, so another zone is probably meant: end it with {remedy}. \
         For an earlier day, add the date",
        span(Duration::from_secs(ahead))
    )
}

/// What `zone` is called at `time`: `UTC`, `CET` or `+03`.
pub fn zone_name(zone: &TimeZone, time: Timestamp) -> String {
    let instant = time.to_jiff().unwrap_or_default();
    zone.to_offset_info(instant).abbreviation().to_owned()
}

fn named_zone(word: &str, local: &TimeZone) -> Option<TimeZone> {
    match word {
        "utc" | "gmt" | "z" => Some(TimeZone::UTC),
        "local" => Some(local.clone()),
        offset => Some(TimeZone::fixed(
            parse_as(offset, &["%:z", "%z", "%:::z"])?.offset()?,
        )),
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
            "2026-01-31 12:00:00,000",
            "[2026-01-31 12:00:00,000]",
            "2026-01-31 13:00:00,000 +0100",
            "2026-01-31 12:00:00 +0000 UTC",
            "2026-01-31 06:00:00.000000000 -0600 CST",
            "Sat Jan 31 12:00:00 UTC 2026",
            "Sat Jan 31 15:00:00 +03 2026",
            "Sat Jan 31 12:00:00 PM UTC 2026",
            "Sat 31 Jan 12:00:00 GMT 2026",
            "Sat 31 Jan 2026 12:00:00 PM UTC",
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
    fn a_local_time_that_occurs_twice_or_never_is_explained() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let read = |text| time_in(text, NOON, &TimeZone::UTC, &berlin);
        for (text, words) in [
            (
                "2026-10-25 02:30 local",
                "occurs twice here, as the clocks go back; end it with the offset, +02 for",
            ),
            ("2026-03-29 02:30 local", "does not occur here"),
            ("Sat Jan 31 12:00:00 CST 2026", "could stand for several"),
        ] {
            assert!(read(text).unwrap_err().contains(words), "{:?}", read(text));
        }
        for (text, utc) in [
            ("2026-10-25 02:30 +02", "2026-10-25 00:30 UTC"),
            ("Sun Oct 25 02:30:00 CEST 2026", "2026-10-25 00:30 UTC"),
            ("Sun Oct 25 02:30:00 CET 2026", "2026-10-25 01:30 UTC"),
            ("Sun Feb  1 13:00:00 CET 2026", "2026-02-01 12:00 UTC"),
            (
                "2026-01-31 13:00:00,250 local",
                "2026-01-31 12:00:00.25 UTC",
            ),
        ] {
            assert_eq!(read(text), Ok(read(utc).unwrap()), "{text}");
        }
    }

    #[test]
    fn a_time_without_a_zone_is_in_the_one_shown_and_never_in_the_future() {
        let (berlin, utc) = (
            TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(),
            TimeZone::UTC,
        );
        for (text, assumed) in [("13:00", &berlin), ("12:00 UTC", &berlin), ("12:00", &utc)] {
            assert_eq!(time_in(text, NOON, assumed, &berlin), Ok(NOON), "{text}");
        }
        for (text, assumed, local, cause, remedy) in [
            (
                "12:59",
                &utc,
                &berlin,
                "as UTC, that is in the future by 59m",
                "\"local\" for CET",
            ),
            (
                "2026-01-31T12:00:01.000",
                &utc,
                &utc,
                "as UTC, that is in the future by 1s",
                "its offset",
            ),
            (
                "1 Feb 2026",
                &berlin,
                &berlin,
                "as CET, that is in the future by 11h",
                "with UTC",
            ),
        ] {
            let refusal = time_in(text, NOON, assumed, local).unwrap_err();
            assert!(
                refusal.contains(cause) && refusal.contains(remedy),
                "{refusal}"
            );
        }
        assert!(time_in("14:00 local", NOON, &utc, &berlin).unwrap() > NOON);
    }

    #[test]
    fn a_time_is_echoed_in_both_zones() {
        assert_eq!(
            echo_time(NOON, &TimeZone::fixed(jiff::tz::offset(-5))),
            "2026-01-31 12:00:00 UTC (2026-01-31 07:00:00 -05:00 here)"
        );
    }
}
