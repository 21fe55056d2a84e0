//! The stage on a clock of the test's own.

use lagtop_broker::client::TopicPartition;

use super::*;

fn set(scenario: &'static Scenario) -> (Stage, Engine, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let (stage, engine) = Stage::set(scenario, folder.path()).unwrap();
    (stage, engine, folder)
}

fn play_for(stage: &mut Stage, ticks: u32) {
    (0..ticks).for_each(|_| stage.tick(TICK).unwrap());
}

#[test]
fn every_scenario_starts_with_its_consumers_in_place() {
    for scenario in SCENARIOS {
        let (mut stage, engine, _folder) = set(scenario);
        play_for(&mut stage, 6);
        for (plan, crew) in scenario.groups.iter().zip(&mut stage.crews) {
            let committed = engine.committed(plan.name, &TopicPartition::new(plan.topic, 0));
            assert!(committed.is_some(), "{} in {}", plan.name, scenario.name);
            assert_eq!(
                crew.stop().is_err(),
                matches!(
                    plan.habit,
                    scenarios::Habit::Stopped | scenarios::Habit::Exits(_)
                )
            );
        }
    }
}

#[test]
fn the_operator_can_start_resize_and_stop_a_group() {
    let (mut stage, engine, _folder) = set(Scenario::named("no-consumers").unwrap());
    let partition = TopicPartition::new("orders", 0);
    let before = engine.committed("archive", &partition);
    play_for(&mut stage, 5);
    assert_eq!(engine.committed("archive", &partition), before);

    let controls = Controls(Arc::new(Mutex::new(stage)));
    let steer = |action| controls.steer("archive", action);
    assert_eq!(
        steer(Crew::remove).unwrap_err(),
        "archive has no consumers running"
    );
    assert_eq!(steer(Crew::start).unwrap(), "archive: started 2 consumers");
    assert_eq!(
        steer(Crew::start).unwrap_err(),
        "archive is running already"
    );
    assert_eq!(steer(Crew::add).unwrap(), "archive-3 started");
    play_for(&mut controls.0.lock(), 20);
    assert_eq!(steer(Crew::remove).unwrap(), "archive-3 stopped");
    assert_eq!(steer(Crew::stop).unwrap(), "archive: stopped 2 consumers");
    assert!(engine.committed("archive", &partition) > before);

    assert_eq!((0..20).filter(|_| steer(Crew::add).is_ok()).count(), 12);
    assert!(controls.steer("somebody-else", Crew::stop).is_err());
}

#[test]
fn a_partition_stays_within_its_share_of_the_disk() {
    const FLOOD: scenarios::TopicPlan = scenarios::TopicPlan {
        partitions: 1,
        records_per_second: 5_000.0,
        backlog: Duration::ZERO,
        ..SCENARIOS[0].topics[0]
    };
    const SCENARIO: Scenario = Scenario {
        topics: &[FLOOD],
        groups: &[],
        past: Duration::ZERO,
        ..SCENARIOS[0]
    };
    let (mut stage, engine, _folder) = set(&SCENARIO);
    play_for(&mut stage, 80);
    let size = || {
        engine
            .core()
            .topic(FLOOD.name)
            .unwrap()
            .snapshot()
            .size_bytes
    };
    let deadline = Instant::now() + Duration::from_secs(90);
    while size().unwrap() > 5 << 20 {
        assert!(Instant::now() < deadline, "it still takes {:?}", size());
        thread::sleep(TICK);
    }
    let log = engine.offsets(&TopicPartition::new(FLOOD.name, 0));
    assert!(log.unwrap().start > 0);
}
