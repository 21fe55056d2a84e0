//! Every variable, file and server here is the test's own. No case gets as far as the AWS CLI.

use tempfile::TempDir;

use super::{endpoints::container_url, *};
use crate::cluster::remote::{Properties, tests::http::WebServer};

const IN_A_POD: [&str; 2] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

struct Pod {
    folder: TempDir,
    server: WebServer,
}

impl Pod {
    async fn start() -> Self {
        let server = WebServer::start(|request| {
            let end = jiff::Timestamp::now() + Duration::from_hours(1);
            let xml = |id| {
                format!(
                    "<Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
                     <SessionToken>session-of-{id}</SessionToken><Expiration>{end}</Expiration></Credentials>"
                )
            };
            let has = |all: &[&str]| all.iter().all(|it| request.contains(it));
            if has(&[
                "POST / ",
                "Action=AssumeRoleWithWebIdentity",
                "RoleArn=arn%3Apod",
                "WebIdentityToken=token-secret",
            ]) {
                (200, xml("WEB"))
            } else if has(&[
                "Action=AssumeRole&",
                "RoleArn=arn%3Aother",
                "%2Feu-west-1%2Fsts%2F",
                "Security-Token=session-of-",
                "X-Amz-Signature=",
            ]) {
                (200, xml("ROLE"))
            } else if has(&["GET /agent ", "authorization: token-secret\r\n"]) {
                let keys = serde_json::json!({"AccessKeyId": "AGENT", "SecretAccessKey": "s", "Token": "session-of-AGENT", "Expiration": end});
                (200, keys.to_string())
            } else {
                (
                    403,
                    format!("<Error><Code>AccessDenied</Code><Message>{request}</Message></Error>"),
                )
            }
        });
        let pod = Self {
            folder: TempDir::new().unwrap(),
            server: server.await,
        };
        pod.write("token", "token-secret\n");
        pod
    }

    fn write(&self, file: &str, text: &str) {
        std::fs::write(self.folder.path().join(file), text).unwrap();
    }

    /// The sources in `without` are not set.
    async fn fetch(&self, options: &str, without: &[&str]) -> Result<Credentials, String> {
        let file = |name| self.folder.path().join(name).display().to_string();
        let variables = [
            ("AWS_CONFIG_FILE", file("config")),
            ("AWS_SHARED_CREDENTIALS_FILE", file("credentials")),
            ("AWS_ENDPOINT_URL_STS", self.server.url.clone()),
            ("AWS_ACCESS_KEY_ID", "ENVIRONMENT".into()),
            ("AWS_SECRET_ACCESS_KEY", "s".into()),
            ("AWS_ROLE_ARN", "arn:pod".into()),
            (IN_A_POD[0], file("token")),
            (IN_A_POD[1], format!("{}/agent", self.server.url)),
            ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file("token")),
        ];
        let set = variables
            .into_iter()
            .filter(|(name, _)| !without.contains(name));
        let environment = Environment(set.map(|(name, it)| (name.to_owned(), it)).collect());
        let properties =
            Properties::parse(format!("sasl.jaas.config=M required {options};").as_bytes());
        let values = Values::resolve(&properties.unwrap()).await.unwrap();
        let sources = Sources::new(&values, &Jaas::find(&values).unwrap(), environment);
        let fetched = sources.fetch("eu-west-1").await;
        Ok(fetched.map_err(|error| error.to_string())?.0)
    }
}

const KEYS: &str = "AWS_ACCESS_KEY_ID";

#[tokio::test]
async fn credentials_are_chosen_in_the_order_of_the_plug_in() {
    let pod = Pod::start().await;
    let keys =
        |name: &str| format!("[{name}]\naws_access_key_id={name}\naws_secret_access_key=s\n");
    pod.write("credentials", &(keys("default") + &keys("named")));
    for (options, without, id) in [
        (
            "awsProfileName=named awsRoleArn=\"arn:other\"",
            &[][..],
            "named",
        ),
        ("", &[], "ENVIRONMENT"),
        ("awsRoleArn=\"arn:other\"", &[KEYS], "ROLE"),
        ("", &[KEYS], "WEB"),
        ("", &[KEYS, IN_A_POD[0]], "default"),
    ] {
        assert_eq!(
            pod.fetch(options, without).await.unwrap().access_key_id(),
            id
        );
    }
    pod.write("credentials", "");
    for (options, id) in [("", "AGENT"), ("awsRoleArn=\"arn:other\"", "ROLE")] {
        let credentials = pod.fetch(options, &[KEYS, IN_A_POD[0]]).await.unwrap();
        assert_eq!(
            credentials.session_token(),
            Some(&*format!("session-of-{id}"))
        );
    }
}

#[tokio::test]
async fn a_refusal_names_its_source_and_no_token_and_no_other_source_is_tried() {
    let pod = Pod::start().await;
    pod.write("token", "stale-secret");
    for (without, words) in [
        (
            &[KEYS][..],
            "from web identity: STS gave none (403 Forbidden, AccessDenied)",
        ),
        (&[KEYS, "AWS_ROLE_ARN"], "AWS_ROLE_ARN is not set"),
        (
            &[KEYS, IN_A_POD[0]],
            "from the container's agent: it answered 403",
        ),
    ] {
        let why = pod.fetch("", without).await.unwrap_err();
        assert!(why.contains(words) && !why.contains("-secret"), "{why}");
    }
}

/// Only text is judged; nothing is sent.
#[test]
fn a_containers_token_does_not_cross_a_network_in_the_clear() {
    for (url, is_taken) in [
        ("https://far.invalid/", true),
        ("http://[::1]:1/", true),
        ("http://far.invalid/", false),
        ("http://localhost@far.invalid/", false),
    ] {
        let environment = Environment([(IN_A_POD[1].to_owned(), url.to_owned())].into());
        assert_eq!(
            container_url(&environment).unwrap().is_ok(),
            is_taken,
            "{url}"
        );
    }
}

/// Only text is judged; nothing is sent.
#[test]
fn a_relative_uri_leads_to_the_agent_of_ecs_and_nowhere_else() {
    let url = |path: &str| {
        let variables = [
            ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", path),
            (IN_A_POD[1], "https://far.invalid/"),
        ];
        let variables = variables.map(|(name, it)| (name.to_owned(), it.to_owned()));
        container_url(&Environment(variables.into())).unwrap()
    };
    let agent = url("/v2/credentials/a").unwrap();
    assert_eq!(agent.to_string(), "http://169.254.170.2/v2/credentials/a");
    assert!(url("@far.invalid/").is_err() && url(".far.invalid/").is_err());
}

#[test]
fn the_region_is_taken_from_anywhere_in_a_name() {
    for (host, region) in [
        (
            "b-1.us-east-1.x1.c2.kafka.us-gov-west-1.amazonaws.com",
            Some("us-gov-west-1"),
        ),
        (
            "boot-x.c1.kafka-serverless.eu-west-1.amazonaws.com",
            Some("eu-west-1"),
        ),
        (
            "b-1.a.x1.c2.kafka.cn-north-1.amazonaws.com.cn",
            Some("cn-north-1"),
        ),
        ("msk-ap-southeast-2-b1.example.com", Some("ap-southeast-2")),
        ("b1.us-gov-east-1.example.com", Some("us-gov-east-1")),
        ("kafka.our-site-1.example.com", None),
        ("campus-east-1.example.com", None),
    ] {
        assert_eq!(region_in(host), region);
    }
}
