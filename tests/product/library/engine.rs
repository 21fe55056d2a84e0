//! Opening, closing and listening.

use lagtop::{Engine, ErrorKind, NewRecord};

use super::*;
use crate::support::Home;

#[test]
fn records_and_commits_outlast_the_engine() {
    let shop = Shop::new(1, 5);
    let mut consumer = shop
        .manual()
        .max_poll_records(2)
        .subscribe([TOPIC])
        .unwrap();
    poll(&mut consumer);
    consumer.commit().unwrap();
    let Shop { engine, folder } = shop;
    assert_eq!(Engine::open(&folder).unwrap_err().kind(), ErrorKind::Locked);
    drop((engine, consumer));

    let engine = Engine::open(&folder).unwrap();
    assert_eq!(engine.topics(), [(TOPIC.into(), 1)]);
    let mut consumer = engine.consumer(GROUP).subscribe([TOPIC]).unwrap();
    assert_eq!(next_offsets(&mut consumer), [2, 3, 4]);
}

#[test]
fn a_closed_engine_frees_its_folder_and_refuses_its_clients() {
    let shop = Shop::new(1, 1);
    let mut producer = shop.producer().unwrap();
    let mut consumer = shop.manual().subscribe([TOPIC]).unwrap();
    poll(&mut consumer);
    let address = shop.listen(0).unwrap();
    shop.engine.close().unwrap();

    let reopened = Engine::open(&shop.folder).unwrap();
    assert_eq!(reopened.listen(address.port()).unwrap(), address);
    assert!(producer.send(TOPIC, NewRecord::new("late")).is_err());
    assert!(consumer.commit().is_err());
    assert!(consumer.poll(PATIENCE).is_err());
    assert_eq!(reopened.offsets(&orders(0)).unwrap(), 0..1);
}

#[test]
fn the_command_line_attaches_to_an_engine_that_listens() {
    let shop = Shop::new(1, 5);
    let mut consumer = shop
        .manual()
        .client_id("till-1")
        .max_poll_records(2)
        .subscribe([TOPIC])
        .unwrap();
    poll(&mut consumer);
    consumer.commit().unwrap();
    shop.listen(0).unwrap();

    let folder = shop.folder.path().to_str().unwrap();
    let report = Home::new()
        .run(&["lag", "--data-dir", folder, "--format", "json"])
        .json();
    let row = &report["groups"][0]["partitions"][0];
    assert_eq!(
        (&row["lag"], &row["client_id"]),
        (&3.into(), &"till-1".into())
    );
}

#[test]
fn each_mistake_has_a_kind_and_names_its_subject() {
    use ErrorKind::*;
    let shop = Shop::new(1, 0);
    let other = Shop::new(1, 0);
    let busy = other.listen(0).unwrap().port();
    let elsewhere = tempfile::tempdir().unwrap();
    let mistakes = [
        (shop.create_topic(TOPIC, 1, &[]).err(), AlreadyExists, TOPIC),
        (shop.create_topic("a b", 1, &[]).err(), InvalidInput, "name"),
        (
            shop.create_topic("new", 0, &[]).err(),
            InvalidInput,
            "partition",
        ),
        (
            shop.create_topic("new", 1, &[("retention", "1")]).err(),
            InvalidInput,
            "retention",
        ),
        (shop.delete_topic("missing").err(), NotFound, "missing"),
        (shop.manual().assign([orders(1)]).err(), NotFound, TOPIC),
        (shop.manual().subscribe(["a b"]).err(), InvalidInput, "name"),
        (shop.listen(busy).err(), InvalidInput, &busy.to_string()),
        (other.listen(0).err(), InvalidInput, "already"),
        (
            Engine::open_with(&elsewhere, &[("num.partitions", "many")]).err(),
            InvalidInput,
            "many",
        ),
    ];
    for (error, kind, subject) in mistakes {
        let error = error.expect(subject);
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(subject), "{error}");
    }
}

#[test]
fn handles_can_cross_threads() {
    fn sendable<T: Send + 'static>() {}
    fn shareable<T: Send + Sync + 'static>() {}
    sendable::<(Consumer, ConsumerBuilder)>();
    shareable::<(
        Engine,
        lagtop::Producer,
        lagtop::TransactionalProducer,
        lagtop::Error,
    )>();

    let shop = Shop::new(1, 0);
    let mut consumer = shop.manual().subscribe([TOPIC]).unwrap();
    let waiting = std::thread::spawn(move || next_offsets(&mut consumer));
    shop.add(0, 1);
    assert_eq!(waiting.join().unwrap(), [0]);
}
