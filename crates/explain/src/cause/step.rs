//! What to do next, as a command that can be pasted into a shell. None of lagtop's changes anything.

use lagtop_common::model::{GroupId, Offset, Timestamp, TopicPartition, text::is_unprintable};

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub task: Task,
    pub command: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    View(TopicPartition, Offset),
    /// Past the record at this offset, keeping a copy in [`skipped_file`].
    Skip(TopicPartition, Offset),
    Abort(TopicPartition),
    /// By its number in the journal.
    Undo(u64),
    ResetAsOf(Timestamp),
    /// The group's partitions and their owners.
    Lag,
    /// Its lag over time.
    History,
    /// Those that exist.
    Topics,
    /// About another group.
    Why(GroupId),
    /// A request to Kafka Connect, by its URL. lagtop never sends it.
    Restart(String),
}

impl Step {
    /// `flags` choose the cluster. `None` if a name holds a NUL, which no argument can.
    pub(super) fn new(task: Task, group: &GroupId, flags: &[(&str, String)]) -> Option<Self> {
        let of_group = ("--group", group.as_str().to_owned());
        let topic = |it: &TopicPartition| {
            let place = format!("{}:{}", it.topic.as_str(), it.partition);
            ("--topic", place)
        };
        let (words, options) = match &task {
            Task::View(partition, from) => (
                "consume --count 10 --format json".to_owned(),
                vec![topic(partition), ("--from", from.to_string())],
            ),
            Task::Skip(partition, past) => (
                "skip".to_owned(),
                vec![
                    of_group,
                    topic(partition),
                    ("--past", past.to_string()),
                    ("--save", skipped_file(&partition.topic)),
                ],
            ),
            Task::Abort(partition) => ("abort".to_owned(), vec![topic(partition)]),
            Task::Undo(id) => (format!("undo {id}"), Vec::new()),
            Task::ResetAsOf(time) => (
                "reset --all-topics".to_owned(),
                vec![of_group, ("--as-of", time.to_string())],
            ),
            Task::Why(other) => (
                "why".to_owned(),
                vec![("--group", other.as_str().to_owned())],
            ),
            Task::Restart(url) => {
                let command = format!("curl -X POST {}", quote(url)?);
                return Some(Self { task, command });
            }
            Task::Topics => ("topic list".to_owned(), Vec::new()),
            Task::Lag => ("lag".to_owned(), vec![of_group]),
            Task::History => ("history".to_owned(), vec![of_group]),
        };
        let command = Self::command_line(&words, &options, flags)?;
        Some(Self { task, command })
    }

    pub fn command_line(
        words: &str,
        options: &[(&str, String)],
        flags: &[(&str, String)],
    ) -> Option<String> {
        let mut command = format!("lagtop {words}");
        for (flag, value) in options.iter().chain(flags) {
            // Apart, such a value would read as a flag.
            let joint = if value.starts_with('-') { '=' } else { ' ' };
            command += &format!(" {flag}{joint}{}", quote(value)?);
        }
        Some(command)
    }
}

/// The file that is suggested for a topic's skipped records, in the present folder.
pub fn skipped_file(topic: &str) -> String {
    let is_unsafe = |it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it);
    format!("{:.200}-skipped.jsonl", topic.replace(is_unsafe, "_"))
}

/// Within plain quotes a control character would stay one, and drive the terminal that shows the command.
fn quote(word: &str) -> Option<String> {
    let quoted = shlex::try_quote(word).ok()?;
    if !word.contains(is_unprintable) {
        return Some(quoted.into_owned());
    }
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    Some(format!(
        "$'{}'",
        String::from_iter(word.bytes().map(escape))
    ))
}
