//! Which hop kept a ticket from us, and what to do about it.

use lagtop_common::model::text::printable;

use super::gss::Failure;
use crate::cluster::{ClusterError, ErrorKind};

pub const FIND_THE_KDC: &str = "check its address in krb5.conf, or in the file that KRB5_CONFIG names; \
    --proxy and --map do not apply to it";

/// MIT and Heimdal number their errors from here, the protocol's own (RFC 4120) first.
const FIRST_CODE: i32 = -1_765_328_384;
const USER_UNKNOWN: i32 = 6;
const SERVICE_UNKNOWN: i32 = 7;
const USER_REVOKED: i32 = 18;
const KEY_EXPIRED: i32 = 23;
const PREAUTHENTICATION_FAILED: i32 = 24;
const WRONG_KEY: i32 = 31;
const CLOCK_SKEW: i32 = 37;
const REALM_UNKNOWN: i32 = 154;
const KDC_UNREACHABLE: i32 = 156;
const KDC_UNRESOLVED: i32 = 220;
const NO_DEFAULT_REALM: i32 = 224;

pub fn explain(failure: &Failure, has_keytab: bool) -> ClusterError {
    use ErrorKind::{LoginRefused, Settings, Unavailable};
    let (kind, what, advice) = match failure.code.wrapping_sub(FIRST_CODE) {
        USER_UNKNOWN | USER_REVOKED | KEY_EXPIRED | PREAUTHENTICATION_FAILED | WRONG_KEY => (
            LoginRefused,
            "the KDC refused the login",
            "check the principal, and that its ticket or keytab is current",
        ),
        SERVICE_UNKNOWN => (
            Settings,
            "the KDC does not know the broker",
            "check sasl.kerberos.service.name, and use the host name in the broker's principal",
        ),
        CLOCK_SKEW => (Settings, "the KDC's clock differs", "set this machine's"),
        KDC_UNREACHABLE => (Unavailable, "the KDC cannot be reached", FIND_THE_KDC),
        REALM_UNKNOWN | KDC_UNRESOLVED | NO_DEFAULT_REALM => {
            (Settings, "no KDC is known", FIND_THE_KDC)
        }
        _ if has_keytab => (
            Settings,
            "the keytab gave no Kerberos ticket",
            "check the principal against klist -k",
        ),
        _ => (
            Settings,
            "there is no usable Kerberos ticket",
            "run kinit, or name a keytab",
        ),
    };
    let words = printable(&failure.words);
    ClusterError::new(kind, format!("{what} ({words:.300}); {advice}"))
}
