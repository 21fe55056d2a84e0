//! Fitting text to a number of columns. Wide characters count as two, and no number is cut in half.

use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How many bytes of `characters` fit in `width` columns.
fn bytes_within(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = characters.take_while(|character| {
        // An emoji selector has no width of its own, but widens what it follows.
        used += character.width().unwrap_or(0) + usize::from(*character == '\u{fe0f}');
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}

fn head(text: &str, width: usize) -> &str {
    &text[..bytes_within(text.chars(), width)]
}

/// Cuts the end off a line that is too long.
pub fn fit(mut line: Line<'static>, width: usize) -> Line<'static> {
    if line.width() <= width {
        return line;
    }
    let in_number = |character: char| character.is_ascii_digit() || ",.".contains(character);
    let mut room = width.saturating_sub(1);
    for span in std::mem::take(&mut line.spans) {
        if span.width() <= room {
            room -= span.width();
            line.push_span(span);
            continue;
        }
        let mut kept = head(&span.content, room);
        if span.content[kept.len()..].starts_with(in_number) {
            kept = kept.trim_end_matches(in_number);
        }
        if width > 0 {
            line.push_span(Span::styled(format!("{kept}…"), span.style));
        }
        break;
    }
    line
}

/// Cuts the middle out of a name that is too long, since names tend to differ at their ends.
pub fn shorten(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    let start = head(name, width / 2);
    let end_bytes = bytes_within(name.chars().rev(), width.saturating_sub(start.width() + 1));
    format!("{start}…{}", &name[name.len() - end_bytes..])
}

/// Breaks at spaces where it can. Spacing within a line is kept.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let fitting = head(rest, width.max(2));
        if fitting.len() == rest.len() || fitting.is_empty() {
            lines.push(rest.to_owned());
            return lines;
        }
        let end = match fitting.rfind(' ') {
            _ if rest[fitting.len()..].starts_with(' ') => fitting.len(),
            Some(space) if !fitting[..space].trim().is_empty() => space,
            _ => fitting.len(),
        };
        lines.push(rest[..end].to_owned());
        rest = rest[end..].strip_prefix(' ').unwrap_or(&rest[end..]);
    }
}

/// [`wrap`] for one styled sentence.
pub fn paragraph(sentence: &Span<'static>, width: usize) -> Vec<Line<'static>> {
    let lines = wrap(&sentence.content, width).into_iter();
    lines
        .map(|line| Span::styled(line, sentence.style).into())
        .collect()
}

/// Adds a sentence word by word, after a space, to the last of the `lines` and then below it.
pub fn run_on(lines: &mut Vec<Line<'static>>, sentence: &Span<'static>, width: usize) {
    for word in sentence.content.split(' ') {
        match lines
            .last_mut()
            .filter(|line| line.width() + word.width() < width)
        {
            Some(line) if line.width() == 0 => {
                line.push_span(Span::styled(word.to_owned(), sentence.style))
            }
            Some(line) => line.push_span(Span::styled(format!(" {word}"), sentence.style)),
            None => lines.push(Span::styled(word.to_owned(), sentence.style).into()),
        }
    }
}

/// Joins the parts that fit, in their order. A higher number is dropped sooner, and of equals the last.
pub fn join_fitting(
    mut parts: Vec<(u8, Line<'static>)>,
    separator: &Span<'static>,
    width: usize,
) -> Line<'static> {
    let needed = |parts: &[(u8, Line)]| {
        let widths = parts
            .iter()
            .map(|(_, part)| part.width() + separator.width());
        widths.sum::<usize>().saturating_sub(separator.width())
    };
    while needed(&parts) > width && parts.len() > 1 {
        let least_wanted = (0..parts.len()).max_by_key(|index| parts[*index].0);
        parts.remove(least_wanted.unwrap_or(0));
    }
    let mut line = Line::default();
    for (index, (_, part)) in parts.into_iter().enumerate() {
        line.extend((index > 0).then(|| separator.clone()));
        line.extend(part.spans);
    }
    fit(line, width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_shown_whole_or_not_at_all() {
        assert_eq!(fit("lag is 1,204,331".into(), 12).to_string(), "lag is …");
    }

    #[test]
    fn a_shortened_name_keeps_both_ends() {
        assert_eq!(shorten("payments-settlement-eu", 12), "paymen…nt-eu");
        assert_eq!(shorten("注文注文注文", 8), "注文…文");
    }

    #[test]
    fn wrapping_keeps_every_word_within_the_width() {
        assert_eq!(wrap("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap("  注文注文", 5), ["  注", "文注", "文"]);
    }
}
