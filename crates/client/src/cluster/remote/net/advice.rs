//! What to do about a broker that has never been reached.

use super::Fault;
use crate::{
    cluster::remote::settings::Settings,
    route::{Address, Hop},
};

const MAX_FLAGS: usize = 12;

/// `advertised` holds every broker's address, so that one message gives all the flags.
pub fn for_unreached(
    fault: &Fault,
    address: &Address,
    advertised: &[Address],
    settings: &Settings,
) -> Option<String> {
    let is_astray = match fault {
        Fault::Unreached(unreached) => unreached.hop == Hop::Server,
        Fault::Silent(_) | Fault::DeadEnd | Fault::WrongCluster { .. } => true,
        _ => false,
    };
    let route = &settings.route;
    if !is_astray {
        return None;
    } else if route.maps(address) {
        return Some("check that the tunnel is open, and leads to this broker".into());
    } else if settings.bootstrap.contains(address) {
        return Some("check the address, and that the broker is up".into());
    }
    let others = advertised.iter().filter(|other| *other != address);
    let needed = |address: &&Address| !route.maps(address) && !settings.bootstrap.contains(address);
    let needed: Vec<_> = [address].into_iter().chain(others.filter(needed)).collect();
    let flags: Vec<_> = needed.iter().take(MAX_FLAGS).map(|it| flag(it)).collect();
    let proxy = if route.has_proxy() {
        ""
    } else {
        "--proxy, or "
    };
    let rest = match needed.len() - flags.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!(
        "the cluster advertises this address, so if the broker is up, check its advertised.listeners, \
         or go through a tunnel with {proxy}{}{rest}",
        flags.join(" ")
    ))
}

/// The address comes from the cluster, and the flag goes to a shell.
fn flag(address: &Address) -> String {
    let address = address.to_string();
    let quoted = shlex::try_quote(&address).unwrap_or_default();
    format!("--map {quoted}=HOST:PORT")
}
