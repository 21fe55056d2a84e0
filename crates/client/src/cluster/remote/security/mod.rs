//! TLS and SASL. No error or log line from here holds a password, key or token.

mod aws;
mod jks;
mod kerberos;
mod oidc;
mod renewed;
mod sasl;
mod stores;
mod tls;
mod token;

pub use sasl::{Sasl, extensions};
pub use tls::Tls;
pub use token::Tokens;
