//! Damaged input is refused, or read as something that holds together.

use lagtop_common::{model::Timestamp, testing::damage::mutations};

use super::*;

#[test]
fn fuzzed_offset_files_are_refused_or_survive_a_round_trip() {
    for sample in [
        "orders,0,1200\r\norders,1,7\r\n",
        "\u{feff}Title\ngroup;topic;partition;offset\n\"a;\"\"b\";orders;0;1 200\n#\n",
    ] {
        for bytes in mutations(sample.as_bytes()) {
            let Ok(file) = offsets_csv::read(&bytes) else {
                continue;
            };
            let rows = file.iter().flat_map(|(group, offsets)| {
                offsets
                    .iter()
                    .map(move |(partition, offset)| (group.as_ref(), partition, *offset))
            });
            let written = offsets_csv::write(rows);
            assert_eq!(
                offsets_csv::read(written.as_bytes()).as_ref(),
                Ok(&file),
                "{bytes:?}"
            );
        }
    }
}

#[test]
fn fuzzed_times_and_numbers_are_refused_or_read_back() {
    let now = Timestamp(1_769_860_800_000);
    for sample in [
        "2026-01-31T12:00:00.000+05:30",
        "31 Jan 2026 9:05 pm utc",
        "1h30m ago",
        "-1,204,331",
    ] {
        for bytes in mutations(sample.as_bytes()) {
            let text = String::from_utf8_lossy(&bytes);
            if let Ok(time @ Timestamp(0..)) = typed::time(&text, now) {
                let to_the_second = Timestamp(time.0 - time.0 % 1000);
                assert_eq!(
                    typed::time(&time.to_string(), now),
                    Ok(to_the_second),
                    "{text}"
                );
            }
            if let Ok(number) = typed::shift(&text) {
                assert_eq!(
                    typed::shift(&lagtop_common::model::human::exact(number)),
                    Ok(number)
                );
            }
        }
    }
}
