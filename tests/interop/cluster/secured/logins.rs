//! Each way of connecting that must work.

use std::time::{Duration, Instant};

use super::{
    LOGIN, MODULES, MUTUAL, NAMELESS, SECURE, Secured, TRUSTING, assert_sees_billing, issuer,
    login, watcher::Watcher,
};
use crate::{kafka::finish, support::wait_until};

pub fn certificates_in_every_format(secured: &Secured) {
    let inline = |file| {
        std::fs::read_to_string(secured.scene.home.path().join(file))
            .unwrap()
            .trim()
            .replace('\n', " \\\n  ")
    };
    let inline = format!(
        "ssl.truststore.certificates={}\nssl.keystore.certificate.chain={}\nssl.keystore.key={}",
        inline("ca.pem"),
        inline("admin.pem"),
        inline("admin.key")
    );
    for stores in [
        "ssl.ca.location=ca.pem\nssl.certificate.location=admin.pem\nssl.key.location=admin.key",
        "ssl.ca.location=ca.pem\nssl.certificate.location=admin.pem\nssl.key.location=admin.locked.key\nssl.key.password=key-secret",
        "ssl.ca.location=ca.pem\nssl.certificate.location=admin.pem\nssl.key.location=admin.3des.key\nssl.key.password=key-secret",
        "ssl.truststore.location=ca.pem\nssl.keystore.type=PEM\nssl.keystore.location=admin.both.pem",
        "ssl.truststore.location=trust.pkcs12\nssl.truststore.password=store-secret\n\
         ssl.keystore.location=admin.p12\nssl.keystore.password=store-secret",
        "ssl.truststore.location=trust.jks\nssl.truststore.password=store-secret\n\
         ssl.keystore.location=admin.jks\nssl.keystore.password=store-secret\nssl.key.password=key-secret",
        &inline,
    ] {
        secured.admits(MUTUAL, &format!("security.protocol=SSL\n{stores}"));
    }
    for trust in [
        "ssl.truststore.location=trust.jks\nssl.endpoint.identification.algorithm=",
        "ssl.ca.location=nameless.pem\nssl.endpoint.identification.algorithm=none",
        "enable.ssl.certificate.verification=false",
    ] {
        secured.admits(NAMELESS, &format!("security.protocol=SSL\n{trust}"));
    }
}

/// The certificates have only the address, so they would not do for the name that is dialled.
pub fn a_mapped_server_is_checked_by_its_own_name(secured: &Secured) {
    let broker = secured.kafka.node_address(0, SECURE);
    let url = issuer::start(secured.scene.home.path(), 600);
    let endpoint = url.split('/').nth(2).unwrap();
    let [broker_map, endpoint_map] = [&broker, endpoint]
        .map(|it| format!("--map={it}={}", it.replace("127.0.0.1", "localhost")));
    let args = ["lag", "--format", "json", &broker_map, &endpoint_map];
    assert_sees_billing(
        &secured
            .run(&broker, &issuer::properties(&url), &args)
            .json(),
    );

    let astray = format!(
        "--map={endpoint}={}",
        secured.closed_port.local_addr().unwrap()
    );
    let ran = secured.run(&broker, &issuer::properties(&url), &["lag", &astray]);
    ran.fails_with(1, &format!("the token endpoint at {endpoint} (mapped to"));
}

pub fn passwords_in_both_spellings(secured: &Secured) {
    for (mechanism, module) in [
        ("PLAIN", "plain.Plain"),
        ("SCRAM-SHA-256", "scram.Scram"),
        ("SCRAM-SHA-512", "scram.Scram"),
    ] {
        secured.admits(SECURE, &login(mechanism, "admin"));
        let java = format!(
            "{TRUSTING}sasl.mechanism={mechanism}\nsasl.jaas.config={MODULES}.{module}LoginModule required \\\n\
             \tusername=\"admin\" \\\n\tpassword=\"admin-secret\";\n"
        );
        secured.admits(SECURE, &format!("\u{feff}{}", java.replace('\n', "\r\n")));
    }
    secured.admits(
        LOGIN,
        &(login("PLAIN", "admin") + "security.protocol=sasl_plaintext"),
    );
}

pub fn tokens_from_an_endpoint_or_a_command(secured: &Secured) {
    let home = secured.scene.home.path();
    let url = issuer::start(home, 600);
    secured.admits(SECURE, &issuer::properties(&url));
    std::fs::write(home.join("token"), issuer::token(600) + "\n").unwrap();
    for source in [
        &format!(
            "sasl.oauthbearer.token.endpoint.url={url}\n\
             sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required clientId='app' \
             clientSecret='app-secret' scope='lag read' extension_pool='blue' ssl.truststore.location='trust.jks';"
        ),
        &format!(
            "sasl.login.callback.handler.class=io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler\n\
             sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required /* Strimzi */ \
             oauth.token.endpoint.uri='{url}' oauth.client.id='app' oauth.client.secret='app-secret' \
             oauth.scope='lag read' oauth.ssl.truststore.location='ca.pem';"
        ),
        &format!(
            "sasl.oauthbearer.token.endpoint.url=file://{}/token",
            home.display()
        ),
        "sasl.oauthbearer.token.command=cat token\nsasl.oauthbearer.extensions=pool=blue,zone=a",
    ] {
        secured.admits(
            SECURE,
            &format!("{TRUSTING}sasl.mechanism=OAUTHBEARER\n{source}"),
        );
    }
}

pub fn secrets_from_outside_config_toml(secured: &Secured) {
    let home = &secured.scene.home;
    for source in [
        "{ env = 'KAFKA_PASSWORD' }",
        "{ command = 'echo admin-secret' }",
    ] {
        home.write_config(&format!(
            "[clusters.prod]\nbootstrap_servers = '{}'\n[clusters.prod.properties]\n\
             security.protocol = 'SASL_SSL'\nssl.ca.location = '{}/ca.pem'\n\
             sasl.mechanism = 'SCRAM-SHA-512'\nsasl.username = 'admin'\nsasl.password = {source}",
            secured.kafka.address_of(SECURE),
            home.path().display()
        ));
        let mut command = home.command(&["lag", "--cluster", "prod", "--format", "json"]);
        command.env("KAFKA_PASSWORD", "admin-secret");
        assert_sees_billing(&finish(command, "").json());
    }
}

/// The brokers end a session after 4 s, and drop a connection that is used beyond it.
pub fn sessions_are_renewed_in_place(secured: &Secured) {
    const TWO_SESSIONS: Duration = Duration::from_secs(8);
    let short_tokens = issuer::properties(&issuer::start(secured.scene.home.path(), 5));
    let watchers = [login("SCRAM-SHA-256", "admin"), short_tokens]
        .map(|properties| Watcher::start(secured, &properties));
    let (began, sockets) = (Instant::now(), watchers.each_ref().map(Watcher::sockets));
    wait_until("two sessions to end", || began.elapsed() > TWO_SESSIONS);
    for (watcher, sockets) in watchers.iter().zip(sockets) {
        assert_eq!(
            watcher.lag("billing", "open-orders", 0),
            Some(3.0),
            "{}",
            watcher.scrape()
        );
        assert_eq!(watcher.metric("lagtop_poll_failures"), Some(0.0));
        // One may have been a scrape's.
        assert!(
            sockets.difference(&watcher.sockets()).count() <= 1,
            "connections were replaced"
        );
    }
}
