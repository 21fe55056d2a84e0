use super::*;

async fn settings(text: &[u8]) -> Result<Settings, String> {
    Settings::new(None, &Properties::parse(text)?).await
}

const SASL: &str = "bootstrap.servers=a:1\nsecurity.protocol=sasl_plaintext\n";

#[tokio::test]
async fn each_mistake_is_named_before_anything_connects() {
    for (lines, cause) in [
        ("bootstrap.servers=", "no broker is named"),
        ("security.protocol=TLS", "use PLAINTEXT, SSL"),
        ("request.timeout.ms=5s", "number of milliseconds"),
        ("sasl.username=me", "sasl.mechanism is not set"),
        ("sasl.kerberos.keytab=/no/such", "cannot read /no/such"),
        (
            "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=far.invalid:80",
            "must be an https, http or file URL",
        ),
        (
            "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=localhost:1",
            "client.id",
        ),
        (
            "sasl.mechanism=OAUTHBEARER\nsasl.jaas.config=M required \
             oauth.token.endpoint.uri='http://a' oauth.refresh.token=hunter2;",
            "oauth.refresh.token is not supported",
        ),
        ("sasl.mechanism=PLAIN\nsasl.password=hunter2", "no username"),
        (
            "sasl.mechanism=PLAIN\nsasl.jaas.config=M required password=\"hunter2",
            "quote that is not closed",
        ),
        ("sasl.mechanism=OAUTHBEARER", "needs a token"),
        (
            "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=http://a/t",
            "client.id",
        ),
        (
            "security.protocol=SSL\nssl.ca.location=/no/such.pem",
            "cannot read /no/such.pem",
        ),
        (
            "security.protocol=SSL\nssl.ca.pem=hunter2",
            "not PEM, JKS or readable PKCS#12",
        ),
        (
            "security.protocol=SSL\nssl.ca.location=/dev/null",
            "/dev/null: it is empty",
        ),
        (
            "security.protocol=SSL\nssl.ca.pem=-----BEGIN PKCS7-----AA==-----END PKCS7-----",
            "openssl pkcs7 -print_certs",
        ),
    ] {
        let error = settings(format!("{SASL}{lines}").as_bytes())
            .await
            .err()
            .expect(lines);
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{lines}: {error}"
        );
    }
}

#[tokio::test]
async fn mutated_properties_never_panic() {
    let sample = format!(
        "{SASL}sasl.mechanism=SCRAM-SHA-512\nclient.id=${{a:b}}\\u00e9\nrequest.timeout.ms=10\n\
         sasl.jaas.config=M required \\\n username='a' password=\"b\\\\\"\";\n"
    );
    assert!(settings(sample.as_bytes()).await.is_ok());
    for mutated in lagtop_common::testing::damage::mutations(sample.as_bytes()) {
        let _ = settings(&mutated).await;
    }
}
