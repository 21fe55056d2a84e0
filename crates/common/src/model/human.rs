//! Quantities as people read and type them.

use std::time::Duration;

/// An exact number with thousands separators: `1,204,331`.
pub fn exact(number: impl Into<i128>) -> String {
    let number = number.into();
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Three digits and a unit, apart so that the unit can be dimmed: `("1.20", "M")`.
pub fn scaled(quantity: f64) -> (String, &'static str) {
    let mut value = quantity;
    let mut unit = "";
    for larger in ["k", "M", "G", "T", "P", "E"] {
        if value.abs() < 999.5 {
            break;
        }
        value /= 1000.0;
        unit = larger;
    }
    let decimals = match value.abs() {
        size if size >= 99.95 || (unit.is_empty() && (size >= 9.95 || size.fract() == 0.0)) => 0,
        size if size >= 9.995 || unit.is_empty() => 1,
        _ => 2,
    };
    (format!("{value:.decimals$}"), unit)
}

/// [`scaled`] in one piece: `1.20M`.
pub fn short(quantity: f64) -> String {
    let (digits, unit) = scaled(quantity);
    digits + unit
}

/// A rate, in the shortest time that has a whole record in it: `240/s`, `2.4/min`, `9/h`.
pub fn per_time(per_second: f64) -> String {
    let [rate] = per_same_time([per_second]);
    rate
}

/// Rates that are to be compared, in the time that the slowest needs.
pub fn per_same_time<const N: usize>(per_second: [f64; N]) -> [String; N] {
    let moving = per_second.into_iter().filter(|rate| *rate > 0.0);
    let (seconds, unit) = match moving.fold(1.0, f64::min) {
        rate if rate >= 0.95 => (1.0, "s"),
        rate if rate * 60.0 >= 0.95 => (60.0, "min"),
        _ => (3_600.0, "h"),
    };
    per_second.map(|rate| format!("{}/{unit}", short(rate * seconds)))
}

/// [`span`] to the second: sentences that change with every millisecond cannot be read.
pub fn whole_span(length: Duration) -> String {
    span(Duration::from_secs(length.as_secs()))
}

/// A habit is not known to the second: 2m58s reads as 3m.
pub fn roughly(length: Duration) -> String {
    let seconds = length.as_secs_f64().round().max(1.0) as u64;
    let rounded = [3_600, 600, 60, 10, 5].map(|unit| (seconds + unit / 2) / unit * unit);
    let near = (rounded.into_iter()).find(|rounded| rounded.abs_diff(seconds) <= seconds / 12);
    span(Duration::from_secs(near.unwrap_or(seconds)))
}

/// `a, b, c, d and 4 more`
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const NAMED: usize = 4;
    let mut items = items.into_iter();
    let named = Vec::from_iter(items.by_ref().take(NAMED).map(|it| it.to_string()));
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// A count with its noun: `1 record`, `2,000 records`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!(
        "{} {noun}{}",
        exact(count),
        if count == 1 { "" } else { "s" }
    )
}

/// The two largest units of a span: `350ms`, `42s`, `2m`, `2m05s`, `3h20m`, `6d04h`.
pub fn span(span: Duration) -> String {
    let pair = |large, large_unit, small, small_unit| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small:02}{small_unit}"),
    };
    match span.as_secs() {
        0 if span.as_millis() > 0 => format!("{}ms", span.as_millis()),
        s @ 0..60 => format!("{s}s"),
        s @ 60..3_600 => pair(s / 60, 'm', s % 60, 's'),
        s @ 3_600..86_400 => pair(s / 3_600, 'h', s / 60 % 60, 'm'),
        s @ 86_400..8_640_000 => pair(s / 86_400, 'd', s / 3_600 % 24, 'h'),
        s => format!("{}d", s / 86_400),
    }
}

/// Reads `500ms`, `90s`, `1h30m`, `2 days` or ISO 8601's `PT15M`. A day is 24 hours.
pub fn parse_span(text: &str) -> Result<Duration, String> {
    let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    text.trim()
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(days_are_24_hours))
        .ok()
        .and_then(|duration| duration.try_into().ok())
        .ok_or_else(|| {
            format!("{text:?} is not a length of time; write it like 30s, 5m, 1h30m or PT15M")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits() {
        let shown = [0.0, 0.44, 7.0, 42.4, 999.0, 999.6, 12_340.0, 1_204_331.0].map(short);
        assert_eq!(
            shown,
            ["0", "0.4", "7", "42", "999", "1.00k", "12.3k", "1.20M"]
        );
        assert_eq!(exact(-1_204_331), "-1,204,331");
        assert_eq!(
            per_same_time([0.5, 2.0, 0.0]),
            ["30/min", "120/min", "0/min"]
        );
    }

    #[test]
    fn spans_read_back_as_they_are_shown() {
        for text in ["350ms", "0s", "42s", "2m", "2m05s", "3h20m", "6d04h"] {
            assert_eq!(span(parse_span(text).unwrap()), text);
        }
        assert_eq!(parse_span("P1DT2H"), parse_span("26h"));
        assert!(parse_span("-5m").is_err() && parse_span("5").is_err());
    }
}
