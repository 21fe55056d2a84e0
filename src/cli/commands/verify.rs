//! `lagtop verify`: checks every byte of the data folder's logs, and that the engine can start on it.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::bail;
use lagtop_broker::engine::{self, Finding, OpenError};
use lagtop_common::model::{
    human::{counted, exact},
    text::printable,
};

use crate::cli::{Context, engine::engine_options, exit::Usage, note};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Rewrite damaged files without the damaged records; the originals are kept as *.damaged
    #[arg(long)]
    repair: bool,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let folder = &context.paths.data;
    if context.options.is_remote() {
        let advice = "verify checks a data folder; leave out --bootstrap-server and --cluster";
        return Err(Usage(advice.into()).into());
    } else if !engine::is_data_folder(folder) {
        bail!(
            "{} is not a lagtop data folder; name one with --data-dir",
            folder.display()
        );
    } else if args.repair {
        context.guards().allow_writing()?;
    }
    let verified = match engine::verify(engine_options(&context)?, args.repair) {
        Err(OpenError::Locked(_)) => {
            bail!(
                "another lagtop is using {}. Stop it first",
                folder.display()
            )
        }
        verified => verified?,
    };
    let report = verified.report;

    let mut stdout = io::stdout().lock();
    for finding in &report.findings {
        writeln!(stdout, "{}", printable(&describe(finding)))?;
    }
    let damaged = report.findings.iter().filter(|it| it.is_damage()).count();
    let outcome = match damaged {
        0 if verified.obstacle.is_some() => "every checksum holds".to_owned(),
        0 => "no damage".to_owned(),
        _ if args.repair => format!("repaired {}", counted(damaged, "place")),
        _ => format!("damage in {}", counted(damaged, "place")),
    };
    let (partitions, bytes) = (counted(report.partitions, "partition"), exact(report.bytes));
    writeln!(stdout, "checked {bytes} bytes in {partitions}: {outcome}")?;
    if let Some(obstacle) = verified.obstacle {
        bail!("the engine cannot start on this folder: {obstacle}");
    } else if damaged == 0 || args.repair {
        return Ok(ExitCode::SUCCESS);
    }
    note(
        "Restore the folder from a backup, or run `lagtop verify --repair` to give up the offsets listed \
         above. Every other record keeps its offset, and the damaged files are kept as *.damaged.",
    );
    Ok(ExitCode::FAILURE)
}

fn describe(finding: &Finding) -> String {
    match finding {
        Finding::Lost {
            damage,
            partition,
            offsets,
        } if offsets.is_empty() => {
            format!("{damage}. No record of {partition} is affected")
        }
        Finding::Lost {
            damage,
            partition,
            offsets,
        } => {
            let (first, last) = (offsets.start, offsets.end - 1);
            format!("{damage}. Offsets {first} to {last} of {partition} cannot be read")
        }
        Finding::TornTail(damage) => format!(
            "{} has an unfinished write at byte {}, which the next start cuts off",
            damage.path.display(),
            damage.position
        ),
        Finding::Checkpoint(damage) => format!(
            "{damage}. It can be rebuilt from the logs, though records deleted on request may reappear"
        ),
        Finding::Identity(damage) => {
            format!(
                "{damage}. A repair gives the folder a new cluster id, and then checks the rest"
            )
        }
        Finding::Topic {
            damage,
            topic,
            is_guessed: false,
        } => {
            format!("{damage}. Topic {topic} can be described again as it was")
        }
        Finding::Topic {
            damage,
            topic,
            is_guessed: true,
        } => format!(
            "{damage}. The configs of topic {topic} are lost, as are any last partitions without records; a repair turns its retention off"
        ),
        Finding::Expired(partition, offsets) => format!(
            "Offsets {} to {} of {partition} are gone since the last checkpoint, as retention may have left them",
            offsets.start,
            offsets.end - 1
        ),
        Finding::Marker {
            partition,
            offset,
            commit,
        } => format!(
            "A repair writes a transaction's {} marker again, at offset {offset} of {partition}",
            if *commit { "commit" } else { "abort" }
        ),
        Finding::InDoubt {
            partition,
            producer_id,
            offset,
        } => format!(
            "The transaction at offset {offset} of {partition} may have lost its marker. If so, it ends as the next one of producer {producer_id} does"
        ),
    }
}
