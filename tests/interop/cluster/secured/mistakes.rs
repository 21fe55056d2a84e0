//! Each way of failing to connect, and the words that it gets.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::{ASTRAY, LOGIN, MUTUAL, NAMELESS, SECURE, Secured, TRUSTING, issuer, login};
use crate::support::Process;

pub fn each_names_its_cause(secured: &Secured) {
    const TLS: &str = "security.protocol=SSL\nssl.ca.location=ca.pem\n";
    let admin = |mechanism, more: &str| login(mechanism, "admin") + more;
    let tls = |more: &str| format!("{TLS}{more}");
    let bearer = |more: &str| {
        format!("{TRUSTING}sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.command={more}")
    };
    let oidc = issuer::properties(&issuer::start(secured.scene.home.path(), 600));
    let no_tls = "security.protocol=SASL_PLAINTEXT\n";
    let mistakes = [
        ("CONTROLLER", String::new(), "is a KRaft controller"),
        (ASTRAY, String::new(), "check its advertised.listeners"),
        ("PLAINTEXT", tls(""), "probably a plaintext listener"),
        (SECURE, String::new(), "expects TLS"),
        (SECURE, tls(""), "requires a SASL login"),
        (LOGIN, String::new(), "requires a SASL login"),
        ("PLAINTEXT", admin("PLAIN", no_tls), "does not use SASL"),
        (
            LOGIN,
            admin("SCRAM-SHA-512", no_tls),
            "set sasl.mechanism to PLAIN",
        ),
        (
            SECURE,
            admin("PLAIN", "sasl.password=bad-secret"),
            "check the user name and password",
        ),
        (
            SECURE,
            admin("SCRAM-SHA-256", "sasl.password=bad-secret"),
            "check the user name and password",
        ),
        (SECURE, admin("GSSAPI", ""), "does not offer GSSAPI"),
        (
            SECURE,
            admin("PLAIN", "ssl.ca.location=other-ca.pem"),
            "unknown CA",
        ),
        (
            NAMELESS,
            tls("ssl.ca.location=other-ca.pem\nssl.endpoint.identification.algorithm="),
            "unknown CA",
        ),
        (NAMELESS, tls(""), "no subject alternative name"),
        (MUTUAL, tls(""), "client certificate"),
        (
            MUTUAL,
            tls("ssl.keystore.location=stranger.both.pem"),
            "client certificate",
        ),
        (
            MUTUAL,
            tls("ssl.keystore.location=admin.p12\nssl.keystore.password=bad-secret"),
            "password is wrong",
        ),
        (
            MUTUAL,
            tls("ssl.keystore.location=admin.jks\nssl.keystore.password=bad-secret"),
            "password is wrong",
        ),
        (
            MUTUAL,
            tls("ssl.keystore.location=admin.jks\nssl.keystore.password=store-secret"),
            "ssl.key.password is wrong",
        ),
        (
            MUTUAL,
            tls("ssl.certificate.location=admin.pem"),
            "has no private key",
        ),
        (
            MUTUAL,
            tls("ssl.certificate.location=admin.pem\nssl.key.location=broker.key"),
            "does not belong",
        ),
        (
            SECURE,
            bearer(&format!("echo {}", issuer::token(-600))),
            "refused the OAUTHBEARER token",
        ),
        (
            SECURE,
            bearer("echo not logged in >&2; exit 1"),
            "not logged in",
        ),
        (
            SECURE,
            oidc + "sasl.oauthbearer.client.secret=bad-secret",
            "401 Unauthorized, invalid_client",
        ),
    ];
    let fails = |address: &str, properties: &str, cause| {
        let ran = secured.run(address, properties, &["lag"]);
        println!("{}", ran.stderr.trim());
        ran.fails_with(1, cause);
    };
    for (listener, properties, cause) in mistakes {
        fails(&secured.kafka.node_address(0, listener), &properties, cause);
    }
    fails(
        &secured.closed_port.local_addr().unwrap().to_string(),
        "",
        "nothing is listening on that port",
    );
    let by_name = secured
        .kafka
        .node_address(0, SECURE)
        .replace("127.0.0.1", "localhost");
    fails(
        &by_name,
        &admin("PLAIN", ""),
        "certificate for another name",
    );
}

pub fn a_refused_login_is_not_repeated_at_every_poll(secured: &Secured) {
    let properties = login("PLAIN", "admin") + "sasl.password=bad-secret";
    let connect = secured.connect(&secured.kafka.node_address(0, SECURE), &properties);
    let export = [
        "export",
        "--verbose",
        "--interval=100ms",
        "--metrics=127.0.0.1:0",
    ];
    let mut command = secured.scene.home.command(&export);
    let command = command.args(connect).stderr(Stdio::piped());
    let mut exporter = Process(command.spawn().unwrap());
    let (mut logins, mut spared) = (0, 0);
    for line in BufReader::new(exporter.0.stderr.take().unwrap()).lines() {
        let line = line.unwrap();
        assert!(!line.contains("bad-secret"), "{line}");
        logins += usize::from(line.contains("SaslAuthenticate"));
        spared += usize::from(line.contains("next login in"));
        if logins > 1 || spared == 10 {
            break;
        }
    }
    assert_eq!((logins, spared), (1, 10));
}
