//! MIT's KDC on loopback, with a realm of its own.

use std::process::Command;

use super::{User, free_port, serve};
use crate::{kafka::finish, support::Process};

pub struct Kdc {
    process: Option<Process>,
    pub port: u16,
    /// Holds `krb5.conf`, and a keytab for each of `kafka`, `watcher` and `stale`.
    pub files: User,
}

impl Kdc {
    pub fn start() -> Self {
        let (files, port) = (User::new(), free_port());
        let folder = files.path("");
        // The KDC reads its own settings from this file too.
        let settings = format!(
            "[libdefaults]\ndefault_realm = LAGTOP.TEST\ndns_lookup_kdc = false\ndns_lookup_realm = false\n\
             dns_canonicalize_hostname = false\nrdns = false\nqualify_shortname = \"\"\nudp_preference_limit = 1\n\
             [realms]\nLAGTOP.TEST = {{\nkdc = 127.0.0.1:{port}\n\
             kdc_listen = 127.0.0.1:{port}\nkdc_tcp_listen = 127.0.0.1:{port}\n\
             database_name = {folder}database\nkey_stash_file = {folder}stash\n}}\n"
        );
        files.write("krb5.conf", &settings);
        let mut kdc = Self {
            process: None,
            port,
            files,
        };
        finish(
            kdc.tool("/usr/sbin/kdb5_util", &["create", "-s", "-P", "master"]),
            "",
        )
        .ok();
        let script = [("kafka", "/localhost"), ("watcher", ""), ("stale", "")].map(|(name, host)| {
            format!("addprinc -randkey +requires_preauth {name}{host}\nktadd -k {folder}{name}.keytab {name}{host}\n")
        });
        finish(
            kdc.tool("/usr/sbin/kadmin.local", &[]),
            &(script.concat() + "cpw -randkey stale\n"),
        )
        .ok();
        let mut command = kdc.tool("/usr/sbin/krb5kdc", &["-n"]);
        kdc.process = Some(serve(&mut command, port, &kdc.files.path("log")));
        kdc
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn tool(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        let settings = self.files.path("krb5.conf");
        (command.args(args)).envs([("KRB5_CONFIG", &settings), ("KRB5_KDC_PROFILE", &settings)]);
        command
    }

    /// Someone in this realm, with an empty ticket cache.
    pub fn user(&self) -> User {
        let user = User::new();
        let (cache, keytab) = (user.path("cache"), user.path("no.keytab"));
        user.with("KRB5_CONFIG", self.files.path("krb5.conf"))
            .with("KRB5CCNAME", cache)
            .with("KRB5_CLIENT_KTNAME", keytab)
    }
}
