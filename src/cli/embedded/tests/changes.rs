//! What only the engine's own process can do, with a real engine and consumer.

use std::{sync::Arc, time::Duration};

use lagtop_broker::client::{Consumer, Engine, NewRecord, OffsetReset};
use lagtop_common::model::Offset;
use lagtop_watch::{reset::*, testing::cluster::orders};

use crate::cli::embedded::Embedded;

fn first_offset(consumer: &mut Consumer) -> Offset {
    consumer.poll(Duration::from_secs(60)).unwrap()[0].offset
}

#[tokio::test]
async fn an_in_process_consumer_is_checkpointed_and_rewound_while_it_runs() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::open(folder.path().join("data")).unwrap();
    let mut producer = engine.producer().unwrap();
    for _ in 0..30 {
        producer.send("orders", NewRecord::new("order")).unwrap();
    }
    let consumer = engine
        .consumer("billing")
        .auto_commit(None)
        .max_poll_records(10);
    let consumer = consumer.auto_offset_reset(OffsetReset::Earliest);
    let mut consumer = consumer.subscribe(["orders"]).unwrap();
    assert_eq!(first_offset(&mut consumer), 0);

    let cluster = Arc::new(Embedded::new(engine.core().clone()));
    let journal = Journal::at(folder.path().join("journal"));
    let changer = Changer::new(cluster, "embedded".into(), Guards::default(), journal);
    let commit = async |offset, mode| {
        let request = Request::new("billing".into(), Action::Commit(orders(0), offset));
        let (plan, consent) = (changer.plan(&request).await?, Consent { mode, typed: None });
        changer.apply(&plan, &consent, &Tracker::default()).await
    };
    assert!(matches!(
        commit(11, Mode::Now).await,
        Err(Error::HasMembers(_))
    ));
    assert!(commit(10, Mode::Now).await.unwrap().succeeded());
    assert_eq!(engine.committed("billing", &orders(0)), Some(10));
    assert_eq!(first_offset(&mut consumer), 10);

    let live = Mode::Live {
        force: false,
        watch: Duration::ZERO,
        timeout: None,
    };
    assert!(commit(3, live).await.unwrap().succeeded());
    // The consumer reads on until its next heartbeat tells it of the eviction.
    let mut polls = std::iter::repeat_with(|| first_offset(&mut consumer));
    assert_eq!(polls.find(|offset| *offset < 20), Some(3));
}
