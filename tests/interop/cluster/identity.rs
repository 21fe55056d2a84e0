//! An address that leads to another cluster than the one that was named.

use super::scene::Scene;
use crate::{
    kafka::{Kafka, unique},
    support::Server,
};

#[test]
fn a_cluster_that_another_advertises_is_left_alone() {
    let (scene, name) = (Scene::new(Kafka::Latest.address()), unique("identity"));
    scene.topic(&name, 1);
    scene.commit(&name, &name, &[0]);
    let serve = [
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--advertise",
        &scene.address,
    ];
    let staging = Server::start(scene.home.command(&serve));
    let delete = |address: &str| {
        (scene.home).run(&["delete-group", "--group", &name, "--execute", "-b", address])
    };
    delete(&staging.address).fails_with(1, "not to cluster");

    let address = &scene.address;
    let config = format!("[clusters.prod]\nbootstrap_servers = '{address}'\nprotected = true");
    scene.home.write_config(&config);
    scene.home.run(&["lag", "--cluster", "prod"]).ok();
    delete(&address.replace("127.0.0.1", "localhost")).fails_with(1, "--confirm");
    assert_eq!(scene.report(&name, &[])["partitions"][0]["committed"], 0);
}
