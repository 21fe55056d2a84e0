//! MSK's IAM login, against a broker that has AWS's own jar sign each request again. The keys are made up.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use super::{User, port_of};
use crate::{
    kafka::{Cluster, Kafka, Setup, finish, from_runner},
    support::Home,
};

const IAM: &str = "IAM";
/// Shaped like MSK's names, and one that can never resolve.
const HOST: &str = "b-1.orders.c2.kafka.eu-west-1.amazonaws.invalid";
const JAVA: &str = "sasl.mechanism=AWS_MSK_IAM\n\
    sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler\n\
    sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required";
const BEARER: &str = "sasl.mechanism=OAUTHBEARER\n\
    sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n\
    sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required";
const GOOD_KEYS: &str = "aws_access_key_id = AKIAMADEUP\naws_secret_access_key = key-secret\n";
const BAD_KEYS: &str = "aws_access_key_id = AKIAMADEUP\naws_secret_access_key = bad-secret\n";
const TOKEN: &str = "a/b+c=~-secret";

pub fn listening(setup: Setup, home: &Home) -> Setup {
    let (classes, cache) = (home.path().display(), from_runner("LAGTOP_CACHE"));
    let class_path = format!("{}/*:{cache}/msk-iam/*:{classes}", Kafka::Latest.jars());
    let mut javac = Command::new("javac");
    javac
        .args([
            "-J-XX:TieredStopAtLevel=1",
            "-proc:none",
            "-cp",
            &class_path,
            "-d",
        ])
        .arg(home.path())
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/interop/cluster/reach/IamServer.java"
        ));
    finish(javac, "").ok();
    let login = "org.apache.kafka.common.security.plain.PlainLoginModule required;";
    let bearer = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
        unsecuredLoginStringClaim_sub=broker;";
    setup
        .listener_advertised_as(IAM, "SASL_PLAINTEXT", &format!("{HOST}:9098"))
        .property(
            "listener.name.iam.sasl.enabled.mechanisms",
            "AWS_MSK_IAM,OAUTHBEARER",
        )
        .property("listener.name.iam.aws_msk_iam.sasl.jaas.config", login)
        .property("listener.name.iam.oauthbearer.sasl.jaas.config", bearer)
        .property(
            "listener.name.iam.oauthbearer.sasl.server.callback.handler.class",
            "IamServer",
        )
        .java_args(&["-cp", &class_path, &format!("-Diam.host={HOST}")])
        // The jar then has no cause to look for a region, in a file or at a metadata address.
        .java_args(&["-Daws.region=eu-west-1", "-Daws.disableEc2Metadata=true"])
        .java_args(&[&format!("-Duser.home={classes}")])
}

fn connect(kafka: &Cluster, user: &User, login: &str) -> String {
    user.write(
        "client.properties",
        &format!("security.protocol=SASL_PLAINTEXT\n{login}"),
    );
    let map = format!("{HOST}:9098=127.0.0.1:{}", port_of(kafka, IAM));
    format!("-b {HOST}:9098 --map {map} --command-config client.properties")
}

/// Gives the user an `aws` that notes its arguments, and prints a session that ends at `$END`, if that is set.
fn install_cli(user: &User) -> impl Fn() -> String {
    let script = format!(
        r#"#!/bin/sh
echo "$*" >>calls
echo '{{"Version": 1, "AccessKeyId": "ASIAMADEUP", "SecretAccessKey": "key-secret", "SessionToken": "{TOKEN}"'
[ -z "$END" ] || /bin/date -u -d "$END" '+, "Expiration": "%FT%T+00:00"'
echo '}}'"#
    );
    user.write("bin/aws", &script).write("calls", "");
    fs::set_permissions(user.path("bin/aws"), fs::Permissions::from_mode(0o755)).unwrap();
    || fs::read_to_string(user.path("calls")).unwrap()
}

fn with_keys(id: &str, secret: &str) -> User {
    (User::new().with("AWS_ACCESS_KEY_ID", id)).with("AWS_SECRET_ACCESS_KEY", secret)
}

pub fn both_spellings_sign_as_the_plug_in_does(kafka: &Cluster) {
    let lasting = with_keys("AKIAMADEUP", "key-secret");
    let session = with_keys("ASIAMADEUP", "key-secret").with("AWS_SESSION_TOKEN", TOKEN);
    let wrong = with_keys("AKIAMADEUP", "bad-secret");
    for login in [JAVA, BEARER] {
        lasting.gets_in(&connect(kafka, &lasting, login));
        session.gets_in(&connect(kafka, &session, login));
        wrong.is_told(&connect(kafka, &wrong, login), &["refused the IAM login"]);
    }
    let unnamed = format!(
        "-b {} --command-config client.properties",
        kafka.address_of(IAM)
    );
    lasting.is_told(&unnamed, &["set AWS_REGION"]);
    lasting.write(".aws/config", "[default]\nregion = eu-west-1\n");
    lasting.gets_in(&format!(
        "{unnamed} --map {HOST}:9098={}",
        kafka.address_of(IAM)
    ));
}

pub fn credentials_come_from_each_source_in_order(kafka: &Cluster) {
    let nobody = User::new();
    let flags = connect(kafka, &nobody, JAVA);
    nobody.is_told(
        &flags,
        &[
            "AWS credentials from the AWS CLI",
            "not found",
            "aws sso login",
        ],
    );
    nobody.write(
        ".aws/credentials",
        &format!("\u{feff}[default]\n{GOOD_KEYS}").replace('\n', "\r\n"),
    );
    nobody.gets_in(&flags);
    nobody.write(".aws/credentials", "[default\nbad-secret");
    nobody.is_told(&flags, &[".aws/credentials: line"]);

    let user = with_keys("AKIAMADEUP", "bad-secret");
    let calls = install_cli(&user);
    let config = "[profile role]\nrole_arn = arn:role\ns3 =\n  a = 1\n[profile process]\ncredential_process = aws \"own\"\n";
    let keys = format!("[default]\n{BAD_KEYS}[keys]\n{GOOD_KEYS}[role]\n{BAD_KEYS}");
    user.write(".aws/config", config)
        .write(".aws/credentials", &keys);
    for (options, call) in [
        (" awsProfileName=\"keys\";", ""),
        (" awsProfileName=process;", "own"),
        (
            " awsProfileName=role;",
            "configure export-credentials --format process --profile=role",
        ),
        (
            " awsRoleArn=\"arn:a;b\" awsStsRegion=r;",
            "sts assume-role --query Credentials --output json --role-arn=arn:a;b --role-session-name=lagtop --region=r",
        ),
        (";\nsasl.aws.credentials.command=aws given", "given"),
    ] {
        user.write("calls", "");
        user.gets_in(&connect(kafka, &user, &format!("{JAVA}{options}")));
        assert_eq!(calls().trim(), call);
    }
    let garbled = format!("{JAVA};\nsasl.aws.credentials.command=echo bad-secret");
    user.is_told(&connect(kafka, &user, &garbled), &["JSON with AccessKeyId"]);
}

pub fn credentials_are_renewed(kafka: &Cluster) {
    let user = User::new().with("END", "3 seconds");
    let calls = install_cli(&user);
    user.watches(&connect(kafka, &user, JAVA), |_| {
        calls().lines().count() >= 3
    });

    let late = User::new().with("END", "1 hour ago");
    let _ = install_cli(&late);
    late.is_told(&connect(kafka, &late, BEARER), &["they have expired"]);
}
