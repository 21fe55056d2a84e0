//! `kill -9` at random moments, while incidents come and go.

use std::{collections::BTreeMap, thread::sleep, time::Duration};

use super::*;

/// The event, group and id of each incident in each post.
fn told(hook: &Hook) -> Vec<Vec<[String; 3]>> {
    let each = |body: &Value| {
        let incidents = body["incidents"]
            .as_array()
            .map_or(vec![body], |it| it.iter().collect());
        let facts = |it: &Value| {
            [&body["event"], &it["group"], &it["id"]].map(|it| it.as_str().unwrap().to_owned())
        };
        incidents.into_iter().map(facts).collect()
    };
    hook.posts().iter().map(|post| each(&post.body)).collect()
}

#[test]
fn no_incident_is_lost_and_only_a_notice_in_flight_is_repeated() {
    let kills = if std::env::var_os("LAGTOP_LONG").is_some() {
        100
    } else {
        6
    };
    let scene = Scene::new("");
    // A slow answer lets more kills fall between sending and recording.
    let hook = Hook::answering(|_| {
        sleep(Duration::from_millis(fastrand::u64(..100)));
        "200 OK"
    });
    let (url, mut troubled) = (hook.url(), Vec::new());
    let heal = |troubled: &mut Vec<String>| {
        let told = told(&hook).concat();
        for group in troubled.extract_if(.., |group| told.iter().any(|it| it[1] == *group)) {
            scene.commit(&group, 100);
        }
    };
    for kill in 0..kills {
        heal(&mut troubled);
        troubled.push(format!("group-{kill}"));
        scene.commit(&format!("group-{kill}"), 40);
        let _watch = scene.watch(&["--webhook", &url]);
        sleep(Duration::from_millis(fastrand::u64(..1_500)));
    }
    let _watch = scene.watch(&["--webhook", &url]);
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    wait_until("every incident to be resolved", || {
        heal(&mut troubled);
        by_group.clear();
        for [event, group, id] in told(&hook).concat() {
            by_group.entry(group).or_default().push((event, id));
        }
        by_group
            .values()
            .filter(|it| it.last().unwrap().0 == "resolved")
            .count()
            == kills
    });

    for (group, mut notices) in by_group {
        notices.dedup();
        let id = &notices[0].1;
        assert_eq!(
            notices,
            ["opened", "resolved"].map(|it| (it.to_owned(), id.clone())),
            "{group}"
        );
    }
    let (posts, mut repeats) = (told(&hook), 0);
    for (index, post) in posts.iter().enumerate() {
        let repeated = Vec::from_iter(
            post.iter()
                .filter(|it| posts[..index].concat().contains(it)),
        );
        assert!(
            repeated.iter().all(|it| posts[index - 1].contains(it)),
            "{posts:#?}"
        );
        repeats += usize::from(!repeated.is_empty());
    }
    assert!(repeats <= kills);
    println!("{kills} kills, {} posts, {repeats} repeated", posts.len());
}
