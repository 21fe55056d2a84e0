//! Offset files: written exactly as Kafka's tool reads them, and read as spreadsheets leave them.
//!
//! A file is taken whole or not at all: a line that could mean two things is an error that names it.

use std::collections::BTreeMap;

use lagtop_client::document;
use lagtop_common::model::{GroupId, Offset, TopicPartition};

use super::{inert_name, typed};

/// Room for about a million rows.
pub const MAX_FILE_BYTES: usize = 64 << 20;
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

const ASIDES: [&str; 3] = ["sep=", "Warn: ", "WARN: "];

pub type Offsets = BTreeMap<TopicPartition, Offset>;

/// By group. A file of three columns names none.
pub type OffsetFile = BTreeMap<Option<GroupId>, Offsets>;

/// `topic,partition,offset`, after the group on rows that have one. There is no header.
pub fn write<'a>(
    rows: impl IntoIterator<Item = (Option<&'a GroupId>, &'a TopicPartition, Offset)>,
) -> String {
    let mut text = String::new();
    for (group, partition, offset) in rows {
        let names = group
            .map(GroupId::as_str)
            .into_iter()
            .chain([partition.topic.as_str()]);
        for name in names.map(inert_name::encode) {
            // Kafka's tool trims a field, or takes it for a comment, unless it is quoted.
            if name.contains(|c: char| c.is_whitespace() || "\",#;|=".contains(c)) {
                text += &format!("\"{}\",", name.replace('"', "\"\""));
            } else {
                text += &format!("{name},");
            }
        }
        text += &format!("{},{offset}\n", partition.partition);
    }
    text
}

pub fn read(bytes: &[u8]) -> Result<OffsetFile, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err("it is over 64 MiB; split it by group".to_owned());
    }
    let text = document::decode(bytes)?;
    // The right delimiter is the one under which the most lines have the width of a row.
    let splits = DELIMITERS
        .into_iter()
        .rev()
        .map(|delimiter| split(&text, delimiter));
    let wide_lines = |lines: &Vec<Line>| {
        lines
            .iter()
            .filter(|line| line.filled().count() >= 3)
            .count()
    };
    let lines = splits.max_by_key(wide_lines).unwrap_or_default();
    let (columns, rows) = find_columns(&lines)?;

    let mut file = OffsetFile::new();
    let mut first_lines = BTreeMap::new();
    for line in rows
        .iter()
        .filter(|line| Columns::from_header(line) != Some(columns))
    {
        let number = line.number;
        let (group, partition, offset) = columns
            .read(line)
            .map_err(|why| format!("line {number}: {why}"))?;
        let first = *first_lines
            .entry((group.clone(), partition.clone()))
            .or_insert(number);
        let earlier = file
            .entry(group)
            .or_default()
            .insert(partition.clone(), offset);
        if earlier.is_some_and(|earlier| earlier != offset) {
            return Err(format!(
                "line {number}: line {first} gives {partition} another offset; delete one of them"
            ));
        }
    }
    if file.is_empty() {
        return Err("it has no rows; a row is topic,partition,offset".to_owned());
    }
    Ok(file)
}

struct Line {
    number: u64,
    cells: Vec<String>,
}

impl Line {
    /// The cells that hold something, each with its column.
    fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        let cells = self.cells.iter().map(String::as_str).enumerate();
        cells.filter(|(_, cell)| !cell.is_empty())
    }

    fn has_two_numbers(&self) -> bool {
        self.filled()
            .filter(|(_, cell)| number(cell).is_ok())
            .count()
            >= 2
    }
}

/// The lines that hold something, apart from comments, Excel's `sep=` hint, and the warnings that
/// Kafka's tool prints into its own export.
fn split(text: &str, delimiter: u8) -> Vec<Line> {
    let mut reader = csv::ReaderBuilder::new();
    reader
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter);
    let mut lines = Vec::new();
    // Reading text from memory with flexible widths cannot fail.
    for record in reader.from_reader(text.as_bytes()).records().flatten() {
        let (byte, line) = record
            .position()
            .map_or((0, 1), |at| (at.byte(), at.line()));
        let rest = text.get(byte as usize..).unwrap_or_default();
        let raw = rest.trim_start_matches('\n');
        // A cell that ends in a space is a name that does, if the line quotes its first cell.
        let trim = |(column, cell): (usize, &str)| match (column, raw.starts_with('"')) {
            (0, true) if !cell.trim().is_empty() => cell.to_owned(),
            _ => cell.trim().to_owned(),
        };
        let line = Line {
            number: line + (rest.len() - raw.len()) as u64,
            cells: record.iter().enumerate().map(trim).collect(),
        };
        let is_aside = ASIDES.iter().any(|start| raw.starts_with(start))
            || (raw.starts_with('#') && Columns::from_header(&line).is_none());
        if !is_aside && line.filled().next().is_some() {
            lines.push(line);
        }
    }
    lines
}

#[derive(Clone, Copy, PartialEq)]
struct Columns {
    group: Option<usize>,
    topic: usize,
    partition: usize,
    offset: usize,
    /// No cell may be filled beyond this many.
    width: usize,
}

/// The layout, and the lines to read with it. Titles above a header are passed over.
fn find_columns(lines: &[Line]) -> Result<(Columns, &[Line]), String> {
    for (index, line) in lines.iter().enumerate() {
        if let Some(columns) = Columns::from_header(line) {
            return Ok((columns, &lines[index + 1..]));
        }
        if line.has_two_numbers() {
            break;
        }
    }
    let first = lines.first().ok_or("it is empty")?;
    let filled: Vec<_> = first.filled().map(|(column, _)| column).collect();
    let (group, topic, partition, offset) = match filled[..] {
        // The group named "" has an empty cell. Taken for a margin, its rows could go to another group.
        [1, partition, offset] => (Some(0), 1, partition, offset),
        [topic, partition, offset] => (None, topic, partition, offset),
        [group, topic, partition, offset] => (Some(group), topic, partition, offset),
        _ => {
            return Err(format!(
                "line {}: expected topic,partition,offset or group,topic,partition,offset, or a header with one column of each name",
                first.number
            ));
        }
    };
    let width = offset + 1;
    Ok((
        Columns {
            group,
            topic,
            partition,
            offset,
            width,
        },
        lines,
    ))
}

impl Columns {
    fn from_header(line: &Line) -> Option<Self> {
        let plain = |cell: &str| {
            cell.replace(|c: char| !c.is_alphanumeric(), "")
                .to_lowercase()
        };
        let find = |names: &[&str]| {
            let mut found = line
                .filled()
                .filter(|(_, cell)| names.contains(&plain(cell).as_str()));
            found
                .next()
                .filter(|_| found.next().is_none())
                .map(|(column, _)| column)
        };
        Some(Self {
            partition: find(&["partition", "partitionid"])?,
            topic: find(&["topic", "topicname"])?,
            offset: find(&["offset", "newoffset", "currentoffset", "committed"])?,
            group: find(&["group", "groupid", "consumergroup"]),
            width: line.filled().last()?.0 + 1,
        })
    }

    fn read(&self, line: &Line) -> Result<(Option<GroupId>, TopicPartition, Offset), String> {
        if line.filled().any(|(column, _)| column >= self.width) {
            return Err(
                "it has more columns than the first row; is there a comma inside a number?"
                    .to_owned(),
            );
        }
        let cell = |column: usize, name: &str| match line.cells.get(column) {
            Some(cell) if !cell.is_empty() => Ok(cell.as_str()),
            _ => Err(format!("the {name} is missing")),
        };
        let group = self
            .group
            .map(|column| cell(column, "group").unwrap_or_default());
        let topic = inert_name::decode(cell(self.topic, "topic")?.trim());
        let partition = cell(self.partition, "partition")?;
        let partition = (number(partition).ok())
            .and_then(|number| i32::try_from(number).ok())
            .filter(|number| *number >= 0)
            .ok_or_else(|| format!("{partition:?} is not a partition number"))?;
        let offset = number(cell(self.offset, "offset")?)?;
        Ok((
            group.map(|cell| GroupId::from(&*inert_name::decode(cell))),
            TopicPartition::new(&*topic, partition),
            offset,
        ))
    }
}

/// Spreadsheets add decimals. Three zeros are not taken off: `1.000` is a thousand in much of the world.
fn number(cell: &str) -> Result<i64, String> {
    let zeros = [".0", ".00", ",0", ",00"].into_iter();
    let whole = zeros.filter_map(|zeros| cell.strip_suffix(zeros)).next();
    typed::shift(whole.unwrap_or(cell))
        .map_err(|why| format!("{why}; in a spreadsheet, format the column as plain digits"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<String> {
        let file = read(text.as_bytes()).unwrap_or_else(|why| panic!("{text:?}: {why}"));
        let written = file.iter().map(|(group, offsets)| {
            write(
                offsets
                    .iter()
                    .map(|(partition, offset)| (group.as_ref(), partition, *offset)),
            )
        });
        written
            .collect::<String>()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn a_spreadsheets_file_reads_like_a_clean_one() {
        for text in [
            "\nWarn: Partition 2 from topic orders is empty.\norders,0,1200\norders,1,7\n\n",
            "\u{feff}orders,0,1200\r\n\r\n,,\r\norders,1,7",
            "sep=;\nTopic;Partition;Offset\norders;0;1200,00\norders;1;7;;\n",
            "Offsets of billing\n\nNEW-OFFSET\tnote\tTOPIC\tPARTITION\n1200\tx\torders\t0\n7\t\torders\t1\n",
            "# saved today\n,,\"orders\",\"0\",\"1,200\"\n,, orders , 1 , 7.0\n,,orders,1,7\n",
            ",topic,partition,offset\n,orders,0,1200\n,orders,1,7\n",
        ] {
            assert_eq!(rows(text), ["orders,0,1200", "orders,1,7"], "{text:?}");
        }
    }

    #[test]
    fn any_group_name_survives_the_round_trip() {
        for name in [
            "a,b",
            "say \"hi\"",
            " padded ",
            "#1",
            "a;b;c;d",
            "=SUM(A1)",
            "注文",
            "",
            " ",
            "sep=;",
            " @cmd",
            "-1+2",
            "'quoted",
            "'=a%41",
            "a\x1b[2J\r\n\u{202e}%0A",
        ] {
            let (group, partition) = (GroupId::from(name), TopicPartition::new("t", 0));
            let text = write([(Some(&group), &partition, 5)]);
            let cell = text.trim_end().trim_start_matches(['"', ' ']);
            assert!(!cell.starts_with(['=', '+', '-', '@']), "{text}");
            assert_eq!(lagtop_common::model::text::printable(cell), cell);
            let file = read(text.as_bytes()).unwrap();
            assert_eq!(file[&Some(group)][&partition], 5, "{name}");
        }
    }

    #[test]
    fn the_group_without_a_name_keeps_its_rows_wherever_they_stand() {
        for text in [
            ",t,0,9\ng,t,0,5\n",
            "g;t;0;5\n;t;0;9\n",
            "group,topic,partition,offset\n,t,0,9\ng,t,0,5",
        ] {
            assert_eq!(rows(text), [",t,0,9", "g,t,0,5"], "{text:?}");
        }
    }

    #[test]
    fn doubt_names_the_line_and_the_cause() {
        for (text, error) in [
            ("a,0,5\n\na,0,6", "line 3: line 1 gives a/0 another offset"),
            ("a,0,5\na,1,1,200", "line 2: it has more columns"),
            ("g,a,0,5\na,1,7", "line 2: the offset is missing"),
            ("a;0;1.000", "line 1: \"1.000\" is not a whole number"),
            (
                "a,0,1.23457E+11",
                "line 1: \"1.23457E+11\" is not a whole number",
            ),
            ("a,-1,5", "line 1: \"-1\" is not a partition number"),
            ("a,0,5\ntopic,partition,x", "line 2: \"partition\" is not"),
            (
                "topic,partition,offset,new offset,x\na,0,1,2,3",
                "line 1: expected",
            ),
            ("topic,partition,offset", "it has no rows"),
            ("\n\n", "it is empty"),
        ] {
            let found = read(text.as_bytes()).unwrap_err();
            assert!(found.starts_with(error), "{text:?}: {found}");
        }
    }
}
