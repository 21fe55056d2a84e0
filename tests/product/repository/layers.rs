//! Who may use what. Cargo keeps the crates apart, and this the modules within them.

use std::{fs, path::Path};

use super::root;

/// Each module and what it may use, besides `common::model` and whatever those may use.
const ARROWS: &[(&str, &[&str])] = &[
    ("common::model", &[]),
    ("common::wire", &[]),
    ("common::format", &["common::wire"]),
    ("common::disk", &[]),
    ("broker::storage", &["common::disk", "common::format"]),
    ("broker::group", &["common::format"]),
    ("broker::txn", &["common::format"]),
    (
        "broker::engine",
        &["broker::storage", "broker::group", "broker::txn"],
    ),
    ("broker::server", &["broker::engine"]),
    ("broker::client", &["broker::server"]),
    ("client::document", &[]),
    ("client::route", &[]),
    ("client::http", &["client::route"]),
    (
        "client::cluster",
        &[
            "common::disk",
            "common::format",
            "client::document",
            "client::http",
        ],
    ),
    ("client::records", &["client::cluster"]),
    ("watch::lag", &[]),
    ("watch::past", &["client::cluster", "watch::lag"]),
    ("watch::applications", &["watch::past"]),
    ("watch::monitor", &["watch::applications"]),
    ("watch::mirror", &["client::records"]),
    ("watch::reset", &["watch::past", "watch::mirror"]),
    ("explain::cause", &["client::records", "watch::lag"]),
    ("explain::inquiry", &["explain::cause", "watch::reset"]),
    ("explain::notify", &["explain::report", "explain::inquiry"]),
    ("explain::plot", &[]),
    (
        "explain::report",
        &[
            "watch::monitor",
            "explain::cause",
            "watch::reset",
            "explain::plot",
        ],
    ),
    (
        "tui",
        &["watch::monitor", "explain::inquiry", "explain::plot"],
    ),
    ("cli", &["broker::client", "explain::notify", "tui"]),
];
const PURE: &[&str] = &[
    "common::format",
    "broker::group",
    "broker::txn",
    "watch::lag",
    "explain::cause",
];
const IMPURE: &[&str] = &[
    "tokio",
    "std::fs",
    "std::net",
    "std::env",
    "std::process",
    "std::thread",
    "now",
    "new_v4",
    "Rng::new",
];

/// The production code of every file, by its module path.
fn sources() -> Vec<(String, String)> {
    fn visit(file: &Path, module: String, found: &mut Vec<(String, String)>) {
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = [""].into_iter().chain(code.lines()).collect();
        let mut kept = String::new();
        for pair in lines.windows(2) {
            let is_for_tests = ["#[cfg(test)]", "#[cfg(any(test"].map(|it| pair[0].starts_with(it));
            if is_for_tests.contains(&true) || pair[1].trim_start().starts_with("//") {
                continue;
            }
            kept = kept + pair[1] + "\n";
            if let [.., "mod", name] = pair[1].split(' ').collect::<Vec<_>>()[..]
                && let Some(name) = name.strip_suffix(';')
            {
                let child = format!("{module}::{name}");
                let path = file.with_file_name(name);
                let below = file.with_extension("").join(name).with_extension("rs");
                let candidates = [below, path.join("mod.rs"), path.with_extension("rs")];
                let file = candidates.iter().find(|path| path.exists()).unwrap();
                visit(file, child, found);
            }
        }
        found.push((module, kept));
    }
    let mut found = Vec::new();
    for name in ["common", "broker", "client", "watch", "explain", "tui"] {
        let file = root().join("crates").join(name).join("src/lib.rs");
        visit(&file, name.to_owned(), &mut found);
    }
    visit(&root().join("src/cli/mod.rs"), "cli".to_owned(), &mut found);
    found
}

/// Every path in the code, written out: `a::{b, c::d}` is `a::b` and `a::c::d`.
fn paths(code: &str) -> Vec<String> {
    let (mut found, mut prefixes, mut path) = (Vec::new(), vec![String::new()], String::new());
    for character in code.chars().chain([';']) {
        if character.is_alphanumeric() || "_:*".contains(character) {
            path.push(character);
            continue;
        }
        let is_group = character == '{' && path.ends_with("::");
        let whole = format!("{}{}", prefixes.last().unwrap(), std::mem::take(&mut path));
        match character {
            '{' if is_group => prefixes.push(whole.clone()),
            '}' if prefixes.len() > 1 => drop(prefixes.pop()),
            _ => {}
        }
        if whole.contains("::") && !whole.ends_with("::") {
            found.push(whole);
        }
    }
    found
}

fn is_within(path: &str, module: &str) -> bool {
    format!("{path}::").starts_with(&format!("{module}::"))
}

fn layer_of(path: &str) -> Option<&'static str> {
    let mut layers = ARROWS.iter().map(|(layer, _)| *layer);
    layers.find(|layer| is_within(path, layer))
}

fn may_use(layer: &str, other: &str) -> bool {
    let (_, direct) = ARROWS.iter().find(|(name, _)| *name == layer).unwrap();
    other == layer || other == "common::model" || direct.iter().any(|next| may_use(next, other))
}

/// The path from the workspace's root, if it starts inside the workspace.
fn absolute(module: &str, path: &str) -> Option<String> {
    if let Some(rest) = path.strip_prefix("crate::") {
        let own = module.split("::").next().filter(|own| *own != "cli");
        return Some(own.map_or(rest.to_owned(), |own| format!("{own}::{rest}")));
    }
    let Some(rest) = path.strip_prefix("super::") else {
        return path.strip_prefix("lagtop_").map(str::to_owned);
    };
    let parent = module.rsplit_once("::").map(|(parent, _)| parent);
    let below = || parent.map_or(rest.to_owned(), |parent| format!("{parent}::{rest}"));
    Some(absolute(parent.unwrap_or_default(), rest).unwrap_or_else(below))
}

/// The paths that `module` must not name.
fn trespasses(module: &str, code: &str) -> Vec<String> {
    let layer = layer_of(module).unwrap_or_else(|| panic!("{module} has no arrows"));
    let is_forbidden = |path: &String| match absolute(module, path) {
        Some(inner) => {
            let names_a_backend = is_within(&inner, "client::cluster::remote")
                && !matches!(layer, "client::cluster" | "cli");
            let only_scopes = module != layer && is_within(module, &inner);
            names_a_backend
                || !(only_scopes || layer_of(&inner).is_some_and(|used| may_use(layer, used)))
        }
        None => {
            let has = |part: &&str| format!("::{path}::").contains(&format!("::{part}::"));
            (PURE.contains(&layer) && IMPURE.iter().any(has))
                || (has(&"kacrab_protocol") && layer != "common::wire")
        }
    };
    paths(code).into_iter().filter(is_forbidden).collect()
}

#[test]
fn every_module_keeps_to_its_arrows() {
    let mut found = Vec::new();
    for (module, code) in sources() {
        if !["common", "broker", "client", "watch", "explain"].contains(&&*module) {
            let paths = trespasses(&module, &code).into_iter();
            found.extend(paths.map(|path| format!("{module} uses {path}")));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_trespass_is_found_however_it_is_spelt() {
    for (module, code) in [
        ("watch::lag", "use crate::monitor::Monitor;"),
        ("watch::lag", "use crate::{lag::Lag, monitor::{Monitor}};"),
        ("watch::lag", "fn open() { crate::monitor::open(path) }"),
        ("watch::lag::view", "use super::super::monitor;"),
        ("tui", "use lagtop_client::cluster::{Read, remote};"),
        ("tui", "use lagtop_explain::report::Format;"),
        ("watch::lag", "use std::{fs, time::Duration};"),
        ("watch::lag", "use std::{time::Duration, fs::File};"),
        ("broker::group", "let at = Timestamp::now();"),
        ("broker::server", "use kacrab_protocol::{Error};"),
    ] {
        assert_eq!(trespasses(module, code).len(), 1, "{module}: {code}");
    }
}

#[test]
fn unsafe_code_lives_in_two_files() {
    let mut sources = sources();
    sources.retain(|(_, code)| code.contains("unsafe_code"));
    let mut modules: Vec<_> = sources.iter().map(|(module, _)| module).collect();
    modules.sort();
    let gss = "client::cluster::remote::security::kerberos::gss";
    assert_eq!(modules, [gss, "common::disk::map"]);
}
