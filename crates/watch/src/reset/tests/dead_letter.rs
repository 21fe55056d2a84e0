//! What is copied when transactions and members are in play.

use std::{path::Path, time::Duration};

use super::*;
use crate::testing::cluster::orders;

async fn plan(scene: &Scene, last: Offset, file: &Path) -> Result<Plan, Error> {
    let mut request = Request::new("billing".into(), Action::SkipPast(orders(1), last));
    request.dead_letters.file = Some(file.to_owned());
    scene.changer.plan(&request).await
}

#[tokio::test]
async fn committed_records_are_copied_once_however_many_attempts_it_takes() {
    let (scene, file) = (Scene::new(), tempfile::NamedTempFile::new().unwrap());
    scene.cluster.state().aborted = 61..64;
    scene.cluster.state().start("billing");
    scene.cluster.state().races_lost = 1;
    let live = Mode::Live {
        force: false,
        watch: Duration::ZERO,
        timeout: None,
    };
    let plan = plan(&scene, 64, file.path()).await.unwrap();
    let result = scene.apply(&plan, live).await.unwrap().entry.result();
    assert!(
        result.contains("2 records set aside") && result.contains("without 2 aborted"),
        "{result}"
    );
    let saved = std::fs::read_to_string(file.path()).unwrap();
    let values: Vec<_> = saved
        .lines()
        .filter_map(|line| line.rsplit('"').nth(1))
        .collect();
    assert_eq!(
        (values, scene.offsets()),
        (vec!["value 60", "value 64"], vec![40, 65])
    );
}

#[tokio::test]
async fn the_records_of_an_open_transaction_cannot_be_copied() {
    let (scene, file) = (Scene::new(), tempfile::NamedTempFile::new().unwrap());
    scene.cluster.state().orders().partitions[1]
        .as_mut()
        .unwrap()
        .stable = 62;
    assert!(plan(&scene, 61, file.path()).await.is_ok());
    let refused = plan(&scene, 62, file.path()).await.unwrap_err().to_string();
    assert!(
        refused.contains("open transaction from offset 62"),
        "{refused}"
    );
}
