//! `why` in Markdown, to paste into a ticket. No name can become markup, a link or a mention.
//!
//! Tickets are read by many and kept for years, so keys and values are quoted only on request.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use lagtop_common::model::{
    human::{counted, exact},
    text::printable,
};
use lagtop_watch::{
    lag::GroupView,
    monitor::{Line, Timeline},
    reset::typed::echo_time,
};

use super::{
    Table, chart,
    why::{Why, telling_rows},
};
use crate::cause::Diagnosis;

const CHART_COLUMNS: usize = 67;
const CHART_ROWS: u16 = 5;

/// The groups that have a line in the `timeline` get a chart.
pub fn write(
    why: &Why,
    timeline: Option<&Timeline>,
    shows_records: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let when = echo_time(why.at, &TimeZone::UTC);
    writeln!(out, "## Consumer lag on {} at {when}", code(why.cluster))?;
    if why.is_rebuilt {
        writeln!(
            out,
            "\nRebuilt from the cluster's commits and record timestamps."
        )?;
    }
    for (group, fellows) in why.findings() {
        writeln!(out, "\n### {}: {}\n", code(&group.id), why.headline(group))?;
        writeln!(out, "- Evidence: {}", prose(&group.evidence))?;
        for note in group.notes.iter().chain(&fellows) {
            writeln!(out, "- Note: {}", prose(note))?;
        }
        if let Some(diagnosis) = why.diagnoses.get(&group.id) {
            write_diagnosis(diagnosis, shows_records, out)?;
        }
        if !group.partitions.is_empty() {
            write_block("text", &offsets(group)?, out)?;
        }
        let Some(timeline) = timeline else { continue };
        if let Some(line) = timeline.lines.iter().find(|line| line.group == group.id) {
            write_chart(line, timeline, out)?;
        }
    }
    why.dead_letters.write_markdown(shows_records, out)?;
    (why.closing().iter()).try_for_each(|sentence| writeln!(out, "\n{}", prose(sentence)))
}

pub fn write_chart(line: &Line, timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    let chart = chart::lines(line, timeline, CHART_COLUMNS, CHART_ROWS).join("\n");
    write_block("text", &format!("LAG (times in UTC)\n{chart}\n"), out)
}

fn write_diagnosis(
    diagnosis: &Diagnosis,
    shows_records: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    for cause in diagnosis.causes.iter().cloned() {
        let cause = if shows_records {
            cause
        } else {
            cause.without_contents()
        };
        writeln!(out, "\n**{}:** {}\n", cause.label(), prose(&cause.summary))?;
        (cause.proof.iter()).try_for_each(|it| writeln!(out, "- {}", prose(it)))?;
        (cause.contents.iter()).try_for_each(|it| writeln!(out, "- {}", code(it)))?;
        writeln!(out, "- Next: {}", prose(&cause.advice))?;
        let commands = String::from_iter(cause.next.iter().map(|it| format!("{}\n", it.command)));
        if !commands.is_empty() {
            write_block("sh", &commands, out)?;
        }
    }
    for (heading, sentences) in diagnosis.remainder(false) {
        writeln!(out, "\n**{heading}:**\n")?;
        (sentences.iter()).try_for_each(|it| writeln!(out, "- {}", prose(it)))?;
    }
    Ok(())
}

fn offsets(group: &GroupView) -> io::Result<String> {
    let headings = [
        "PARTITION",
        "VERDICT",
        ">COMMITTED",
        ">END",
        ">LAG",
        "OWNER",
        "NOTE",
    ];
    let (mut table, rows) = (Table::new(&headings), telling_rows(group));
    let number = |value: Option<i128>| value.map_or("-".to_owned(), |it| it.to_string());
    for row in &rows {
        table.row([
            row.partition.to_string().as_str(),
            row.verdict.label(),
            &number(row.committed.map(Into::into)),
            &number(row.bounds.map(|bounds| bounds.end.into())),
            &row.lag.records().map_or("-".to_owned(), exact),
            &group.reader(row).unwrap_or("-".into()),
            &row.remark().unwrap_or_default(),
        ]);
    }
    let mut text = Vec::new();
    table.write(&mut text)?;
    if let rest @ 1.. = group.partitions.len() - rows.len() {
        writeln!(text, "and {}", counted(rest, "more partition"))?;
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

pub(super) fn write_block(language: &str, text: &str, out: &mut impl Write) -> io::Result<()> {
    let fence = backticks(text, 3);
    writeln!(out, "\n{fence}{language}\n{text}{fence}")
}

/// More than `text` has in a row, so that it cannot end what they begin.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max();
    "`".repeat(at_least.max(longest.unwrap_or(0) + 1))
}

pub fn code(text: &str) -> String {
    let text = printable(text);
    let quote = backticks(&text, 1);
    let padding = if quote.len() > 1 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{quote}{padding}{text}{padding}{quote}")
}

/// A sentence may hold names. A backslash would not stop a link or a mention, so such words become code.
pub fn prose(sentence: &str) -> String {
    let is_plain = |word: &str| {
        let word = word.trim_end_matches([':', '.', ',', ';']);
        let is_figure = word.starts_with(|it: char| it.is_ascii_digit());
        let is_safe = |it: char| it.is_alphanumeric() || ",/-%'()".contains(it);
        word.chars()
            .all(|it| is_safe(it) || (is_figure && ".:".contains(it)))
            && !word.contains(":/")
    };
    let words = sentence.split(' ').map(|word| match is_plain(word) {
        true => word.to_owned(),
        false => {
            let name = word.trim_end_matches([':', '.', ',', ';']);
            code(name) + &word[name.len()..]
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(code("a`b``\n"), "``` a`b``\\n ```");
        assert_eq!(
            prose("orders/3 reads 1.5k/s; owner @all, [x](y) <b> https://a.b www.a.b *c*."),
            "orders/3 reads 1.5k/s; owner `@all`, `[x](y)` `<b>` `https://a.b` `www.a.b` `*c*`."
        );
        let mut block = Vec::new();
        write_block("text", "```\n", &mut block).unwrap();
        assert_eq!(block, b"\n````text\n```\n````\n");
    }
}
