//! Receivers that fail.

use std::{net::TcpListener, time::Duration};

use super::*;

#[test]
fn a_sample_goes_to_each_receiver_and_a_failure_is_told() {
    let (home, good, bad) = (
        Home::new(),
        Hook::start(),
        Hook::answering(|_| "403 Forbidden"),
    );
    let login = good.url().replace("//", "//me:p%40ss@");
    let ran = home.run(&[
        "watch",
        "--test",
        "--webhook",
        &login,
        "--webhook",
        &bad.url(),
    ]);
    assert_eq!(
        ran.stdout,
        format!("webhook {} took the sample\n", good.address)
    );
    ran.fails_with(
        1,
        &format!("webhook {} answered 403 Forbidden", bad.address),
    );
    let post = &good.posts()[0];
    assert!(
        post.head.starts_with("POST /hooks/hunter2 ") && post.head.contains("Basic bWU6cEBzcw==")
    );
    assert_eq!(
        json!([post.body["event"], post.body["test"]]),
        json!(["opened", true])
    );
}

#[test]
fn retry_after_is_honoured_and_the_queue_survives_a_restart() {
    let scene = Scene::new("");
    let hook = Hook::answering(|earlier| match earlier {
        0 => "503 Service Unavailable",
        1 => "429 Too Many Requests\r\nretry-after: 4",
        _ => "204 No Content",
    });
    scene.commit("billing", 40);
    let url = hook.url();
    let mut watch = scene.watch(&["--webhook", &url, METRICS]);
    let receiver = format!("{{receiver=\"webhook {}\"}}", hook.address);
    watch.warns("answered 503 Service Unavailable; its notices are kept");
    watch.counts(&format!("lagtop_receiver_failures_total{receiver} 2"));
    scene.commit("billing", 100);
    watch.prints("resolved");
    watch.stop();

    let _watch = scene.watch(&["--webhook", &url]);
    assert_eq!(
        [hook.gets(2)["event"].take(), hook.gets(3)["event"].take()],
        ["opened", "resolved"]
    );
    let posts = hook.posts();
    assert!(posts.iter().all(|it| it.body["id"] == posts[0].body["id"]));
    assert!(posts[2].at - posts[1].at >= Duration::from_millis(3_990));
}

#[test]
fn a_silent_or_refusing_receiver_holds_up_nothing_else() {
    let (scene, good) = (Scene::new(""), Hook::start());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap();
    let picky = Hook::answering(|earlier| ["400 Bad Request", "200 OK"][earlier.min(1)]);
    scene.commit("billing", 40);
    let hooks = [format!("http://{silent}/"), picky.url(), good.url()]
        .map(|url| format!("--webhook={url}"));
    let watch = scene.watch(&[&hooks[0], &hooks[1], &hooks[2], METRICS]);
    good.gets(0);
    scene.commit("billing", 100);
    assert_eq!(
        [good.gets(1)["event"].take(), picky.gets(1)["event"].take()],
        ["resolved"; 2]
    );
    watch.counts(&format!(
        "lagtop_notices_queued{{receiver=\"webhook {silent}\"}} 2"
    ));
    watch.counts(&format!(
        "lagtop_notices_dropped_total{{receiver=\"webhook {}\"}} 1",
        picky.address
    ));
}

#[test]
fn a_state_folder_that_cannot_be_used_costs_no_notice() {
    let scene = Scene::new("");
    scene.commit("billing", 40);
    for name in ["history", "watch"] {
        fs::write(scene.state().join(name), "in the way").unwrap();
    }
    let watch = scene.watch(&[METRICS]);
    watch.prints("opened");
    watch.warns("a restart would repeat or lose some");
    watch.warns("history is not being kept, and watching goes on");
    watch.counts("lagtop_history_up 0");
}
