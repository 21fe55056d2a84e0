//! What MSK and hosted registries do, on mocks.

use std::sync::Arc;

use lagtop_common::wire::ApiKey;

use super::{http::WebServer, mock::Mock};
use crate::{
    cluster::{
        ErrorKind, Registry, RegistryError,
        remote::{
            Properties,
            net::{Admission, Broker},
            registry::RemoteRegistry,
            settings::Settings,
        },
    },
    route::Route,
};

#[tokio::test]
async fn too_many_connects_is_tried_again_and_pauses_no_login() {
    const HOST: &str = "b-1.eu-west-1.invalid:9098";
    let mock = Mock::start(1, 0).await;
    let text = br#"security.protocol=SASL_PLAINTEXT
        sasl.mechanism=AWS_MSK_IAM
        sasl.aws.credentials.command=echo '{"AccessKeyId": "A", "SecretAccessKey": "s"}'"#;
    let mut properties = Properties::parse(text).unwrap();
    let map = format!("{HOST}={}", mock.address()).parse().unwrap();
    properties.route = Route::new(vec![map], None).unwrap();
    let settings = Arc::new(Settings::new(Some(HOST), &properties).await.unwrap());
    let broker = Broker::new(
        settings.bootstrap[0].clone(),
        settings,
        Arc::new(Admission::default()),
    );

    mock.world.lock().login_refusals = vec!["[1f]: Too many connects"];
    let held = broker.lease().await.map_err(|miss| miss.why).unwrap();
    assert_eq!(mock.world.lock().count(ApiKey::SaslAuthenticate), 2);

    mock.world.lock().login_refusals = vec!["[1f]: Access denied"];
    assert_eq!(
        broker.lease().await.err().unwrap().kind,
        ErrorKind::LoginRefused
    );
    assert_eq!(mock.world.lock().count(ApiKey::SaslAuthenticate), 3);
    drop(held);
}

#[tokio::test]
async fn a_registry_inherits_the_identity_pool_and_one_refusal_is_no_outage() {
    let server = WebServer::start(|request| match request.split(' ').nth(1).unwrap() {
        _ if !request.contains("confluent-identity-pool-id: pool-1\r\n") => (401, String::new()),
        "/schemas/ids/1" => (200, "{}".into()),
        "/schemas/ids/2" => (403, String::new()),
        _ => (404, String::new()),
    });
    let server = server.await;
    for login in [
        "sasl.jaas.config=M required extension_identityPoolId=\"pool-1\";",
        "sasl.oauthbearer.extensions=logicalCluster=lkc-1, identityPoolId=pool-1",
        "sasl.oauthbearer.extensions=identityPoolId=pool-2\nbearer.auth.identity.pool.id=pool-1",
    ] {
        let text = format!(
            "schema.registry.url={}\nbearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT\n\
             sasl.oauthbearer.token.command=echo token\n{login}",
            server.url
        );
        let registry =
            RemoteRegistry::named_in(&Properties::parse(text.as_bytes()).unwrap()).unwrap();
        assert_eq!(registry.get("/schemas/ids/1").await.unwrap().unwrap(), "{}");
        assert!(matches!(
            registry.get("/schemas/ids/2").await,
            Err(RegistryError::Schema(_))
        ));
        assert_eq!(registry.get("/schemas/guids/1").await.unwrap(), None);
        assert!(matches!(
            registry.get("/schemas/ids/3").await,
            Err(RegistryError::Outage(_))
        ));
    }
}
