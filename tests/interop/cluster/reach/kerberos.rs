//! GSSAPI, against a real KDC and Kafka's own server side.

use std::net::{TcpListener, UdpSocket};

use super::{Kdc, User, connections, port_of};
use crate::kafka::{Cluster, Setup, finish};

const KERBEROS: &str = "KERBEROS";
const MODULE: &str = "com.sun.security.auth.module.Krb5LoginModule required";

pub fn listening(setup: Setup, kdc: &Kdc) -> Setup {
    let keytab = kdc.files.path("kafka.keytab");
    let login = format!(
        "{MODULE} useKeyTab=true storeKey=true keyTab=\"{keytab}\" principal=\"kafka/localhost\";"
    );
    setup
        .listener_advertised_as(KERBEROS, "SASL_PLAINTEXT", "localhost:{port}")
        .property("sasl.kerberos.service.name", "kafka")
        .property("listener.name.kerberos.gssapi.sasl.jaas.config", login)
        .java_args(&[&format!(
            "-Djava.security.krb5.conf={}",
            kdc.files.path("krb5.conf")
        )])
}

/// Writes the properties, and returns the flag for them. As in kcat's file, they name the broker.
fn connect(kafka: &Cluster, user: &User, more: &str) -> &'static str {
    let port = port_of(kafka, KERBEROS);
    let start = format!("bootstrap.servers=localhost:{port}\nsecurity.protocol=SASL_PLAINTEXT\n");
    user.write("client.properties", &(start + more));
    "--command-config client.properties"
}

fn with_keytab(kdc: &Kdc, keytab: &str, principal: &str) -> String {
    let keytab = kdc.files.path(&format!("{keytab}.keytab"));
    format!(
        "{MODULE} useKeyTab=true storeKey=true keyTab=\"{keytab}\" principal=\"{principal}@LAGTOP.TEST\";"
    )
}

pub fn a_keytab_or_a_ticket_logs_in(kafka: &Cluster, kdc: &Kdc) {
    let (keytab, login) = (
        kdc.files.path("watcher.keytab"),
        with_keytab(kdc, "watcher", "watcher"),
    );
    let java = format!("sasl.kerberos.service.name=kafka\nsasl.jaas.config={login}");
    let librdkafka = format!(
        "sasl.mechanisms=GSSAPI\nsasl.kerberos.keytab={keytab}\nsasl.kerberos.principal=watcher"
    );
    let user = kdc.user();
    user.gets_in(connect(kafka, &user, &librdkafka));
    // A login takes three requests, and a session lasts two seconds.
    let is_renewed =
        |log: &str| log.matches("SaslAuthenticate").count() >= 3 * (connections(log) + 2);
    user.watches(connect(kafka, &user, &java), is_renewed);
    assert!(!std::fs::exists(user.path("cache")).unwrap());

    let options = "-Xmx1g -Djava.security.auth.login.config=jaas.conf";
    let from_file = kdc.user().with("KAFKA_OPTS", options);
    from_file.write(
        "jaas.conf",
        &format!("/* ours */\nKafkaClient {{\n  {login}\n}};\n"),
    );
    from_file.gets_in(connect(kafka, &from_file, ""));

    let cache = user.path("cache");
    finish(
        kdc.tool("kinit", &["-c", &cache, "-kt", &keytab, "watcher"]),
        "",
    )
    .ok();
    let cached = format!("sasl.jaas.config={MODULE} useTicketCache=true serviceName=kafka");
    user.gets_in(connect(kafka, &user, &format!("{cached};")));
    user.gets_in(connect(kafka, &user, "sasl.mechanism=GSSAPI"));
    let other = kdc.user();
    other.gets_in(connect(
        kafka,
        &other,
        &format!("{cached} ticketCache=\"{cache}\";"),
    ));
}

pub fn each_failure_names_its_hop(kafka: &Cluster, mut kdc: Kdc) {
    let login = |keytab, principal| {
        format!(
            "sasl.jaas.config={}\n",
            with_keytab(&kdc, keytab, principal)
        )
    };
    let (user, good) = (kdc.user(), login("watcher", "watcher"));
    let service = |name| format!("{good}sasl.kerberos.service.name={name}");
    for (properties, words) in [
        (
            "sasl.mechanism=GSSAPI".into(),
            ["no usable Kerberos ticket", "run kinit"],
        ),
        (
            login("stale", "stale"),
            ["the KDC refused", "keytab is current"],
        ),
        (
            login("watcher", "stale"),
            ["the keytab gave no", "klist -k"],
        ),
        (
            service("other"),
            ["the KDC does not know the broker", "other/localhost"],
        ),
    ] {
        user.is_told(connect(kafka, &user, &properties), &words);
    }

    let bare = kdc.user().with("LD_LIBRARY_PATH", "lib");
    bare.write("lib/libgssapi_krb5.so.2", "")
        .write("lib/libgssapi.so.3", "");
    bare.is_told(
        connect(kafka, &bare, &good),
        &["GSS library", "install libgssapi-krb5-2"],
    );

    kdc.stop();
    let flags = connect(kafka, &user, &good);
    user.is_told(flags, &["the KDC cannot be reached", "krb5.conf"]);
    let address = ("127.0.0.1", kdc.port);
    let _silent = (
        TcpListener::bind(address).unwrap(),
        UdpSocket::bind(address).unwrap(),
    );
    user.is_told(
        &format!("{flags} --request-timeout 2s"),
        &["the KDC did not answer within 2s"],
    );
}
