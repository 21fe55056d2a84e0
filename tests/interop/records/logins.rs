//! The registry's settings, as people's files hold them.

use std::{net::TcpListener, process::Command};

use super::{Scene, registry};
use crate::{kafka::finish, support::Ran};

/// `ops:s3cret/x`.
const BASIC: &str = "Basic b3BzOnMzY3JldC94";

fn consume(scene: &Scene, topic: &str, properties: &str) -> Ran {
    std::fs::write(scene.home.path().join("client.properties"), properties).unwrap();
    let ran = scene.run(&format!(
        "consume --topic {topic} --format json --count 1 --command-config client.properties --verbose"
    ));
    assert!(
        ran.code == Some(0) && !format!("{ran:?}").contains("s3cret"),
        "{ran:#?}"
    );
    ran
}

#[track_caller]
fn assert_decoded(ran: &Ran) {
    assert!(ran.stdout.contains(r#""state":"PAID""#), "{ran:#?}");
}

#[track_caller]
fn assert_undecoded(ran: &Ran, why: &str) {
    assert!(
        ran.stderr.contains(why) && ran.stdout.contains(r#""value":null,"value_schema_id""#),
        "{ran:#?}"
    );
}

#[test]
fn each_way_to_log_in_works_and_a_refusal_costs_only_the_decoding() {
    Scene::on_engine(|scene| {
        let basic = registry(&["-auth", BASIC]);
        let with_login = basic.address.replace("//", "//ops:s3cret%2Fx@");
        let (topic, _) = scene.samples(&with_login, &[]);
        let url = format!("schema.registry.url={}\n", basic.address);
        // Held, so that nothing else can take the port, and never accepted from.
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let silent = silent.local_addr().unwrap();
        for properties in [
            format!(
                "{url}basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=ops:s3cret/x"
            ),
            format!("{url}schema.registry.basic.auth.user.info=ops:s3cret/x"),
            format!(
                "{url}basic.auth.credentials.source=SASL_INHERIT\nsasl.jaas.config=M required username=\"ops\" password=\"s3cret/x\";"
            ),
            format!("schema.registry.url=http://{silent}, {with_login}/"),
        ] {
            assert_decoded(&consume(scene, &topic, &properties));
        }
        for (properties, why) in [
            (
                format!("{url}sasl.username=ops\nsasl.password=s3cret/x"),
                "401 Unauthorized; set basic.auth.user.info",
            ),
            (
                format!("{url}basic.auth.user.info=ops:s3cret"),
                "check its credentials",
            ),
            (
                format!("schema.registry.url={with_login}/elsewhere"),
                "404 Not Found; check its URL",
            ),
            (
                "schema.registry.url=ops:s3cret@registry".to_owned(),
                "its URL must look like",
            ),
        ] {
            assert_undecoded(&consume(scene, &topic, &properties), why);
        }

        let (address, place) = (&scene.address, basic.address.trim_start_matches("http://"));
        scene.home.write_config(&format!(
            "[clusters.prod]\nbootstrap_servers = '{address}'\nschema_registry = 'http://registry.invalid'\n\
             properties.basic.auth.user.info = {{ command = 'echo ops:s3cret/x' }}"
        ));
        let line = format!(
            "consume --cluster prod --topic {topic} --format json --map registry.invalid:80={place}"
        );
        assert_decoded(&scene.home.run(&line.split(' ').collect::<Vec<_>>()));
    });
}

#[test]
fn a_bearer_token_goes_over_tls_with_a_client_certificate() {
    Scene::on_engine(|scene| {
        let mut certificates = Command::new("bash");
        certificates.arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/interop/cluster/secured/certificates.sh"
        ));
        certificates.current_dir(scene.home.path());
        finish(certificates, "").ok();
        let file = |name: &str| scene.home.path().join(name).display().to_string();
        let registry = registry(&[
            "-auth",
            "Bearer s3cret",
            "-identity",
            &file("broker"),
            "-clients",
            &file("ca.pem"),
        ]);
        let conf = serde_json::json!({
            "ssl.ca.location": file("ca.pem"),
            "ssl.certificate.location": file("admin.both.pem"),
            "bearer.auth.credentials.source": "STATIC_TOKEN",
            "bearer.auth.token": "s3cret",
            "bearer.auth.logical.cluster": "lsrc-1",
            "bearer.auth.identity.pool.id": "pool-1",
        });
        let (topic, _) = scene.samples(&registry.address, &[("REGISTRY_CONF", &conf.to_string())]);
        let url = format!(
            "schema.registry.url={}\nbearer.auth.token=s3cret\n",
            registry.address
        );
        let trust = "schema.registry.ssl.truststore.location=trust.jks\nschema.registry.ssl.truststore.password=store-secret\n";
        let identity = "schema.registry.ssl.keystore.location=admin.p12\nschema.registry.ssl.keystore.password=store-secret\n";
        assert_decoded(&consume(scene, &topic, &format!("{url}{trust}{identity}")));
        assert_undecoded(
            &consume(scene, &topic, &format!("{url}{trust}")),
            "could not be asked",
        );
        assert_undecoded(
            &consume(scene, &topic, &format!("{url}{identity}")),
            "certificate",
        );
    });
}
