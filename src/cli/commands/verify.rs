//! `lagtop verify`: checks every byte of the data folder's logs.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::bail;

use crate::{
    broker::{
        storage,
        storage::{Finding, StorageError},
    },
    cli::{Context, exit::Usage, note},
    common::{
        disk::RealDisk,
        model::{
            human::{counted, exact},
            text::printable,
        },
    },
};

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
    } else if !storage::is_data_folder(folder) {
        bail!(
            "{} is not a lagtop data folder; name one with --data-dir",
            folder.display()
        );
    } else if args.repair {
        context.guards().allow_writing()?;
    }
    let report = match storage::verify(Arc::new(RealDisk), folder, args.repair) {
        Err(locked @ StorageError::Locked(_)) => bail!("{locked}. Stop it first"),
        report => report?,
    };

    let mut stdout = io::stdout().lock();
    for finding in &report.findings {
        writeln!(stdout, "{}", printable(&describe(finding)))?;
    }
    let is_damage = |finding: &&Finding| !matches!(finding, Finding::TornTail(_));
    let damaged = report.findings.iter().filter(is_damage).count();
    let outcome = match damaged {
        0 => "no damage".to_owned(),
        _ if args.repair => format!("repaired {}", counted(damaged, "place")),
        _ => format!("damage in {}", counted(damaged, "place")),
    };
    let (partitions, bytes) = (counted(report.partitions, "partition"), exact(report.bytes));
    writeln!(stdout, "checked {bytes} bytes in {partitions}: {outcome}")?;
    if damaged == 0 || args.repair {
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
    }
}
