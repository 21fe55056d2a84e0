//! Rules about the source tree itself.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// Each module and what it may use, besides `model` and whatever those may use.
const ARROWS: [(&str, &[&str]); 18] = [
    ("model", &[]),
    ("wire", &[]),
    ("format", &["wire"]),
    ("disk", &[]),
    ("storage", &["disk", "format"]),
    ("group", &["format"]),
    ("txn", &["format"]),
    ("engine", &["storage", "group", "txn"]),
    ("server", &["engine"]),
    ("client", &["engine", "server"]),
    ("demo", &["client"]),
    ("cluster", &["engine"]),
    ("lag", &[]),
    ("monitor", &["cluster", "lag"]),
    ("reset", &["cluster", "lag"]),
    ("report", &["monitor", "reset"]),
    ("tui", &["monitor", "reset"]),
    ("cli", &["demo", "report", "tui"]),
];
const PURE: [&str; 4] = ["format", "group", "txn", "lag"];
const ABOVE_THE_BACKENDS: [&str; 4] = ["monitor", "reset", "report", "tui"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A module's files, without what is compiled only for tests.
fn sources(module: &str) -> Vec<(PathBuf, String)> {
    fn visit(file: PathBuf, found: &mut Vec<(PathBuf, String)>) {
        let text = fs::read_to_string(&file).unwrap();
        let code = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .to_owned();
        let folder = if file.ends_with("mod.rs") {
            file.parent().unwrap().to_owned()
        } else {
            file.with_extension("")
        };
        let lines: Vec<&str> = [""].into_iter().chain(code.lines()).collect();
        for pair in lines.windows(2).filter(|pair| pair[0] != "#[cfg(test)]") {
            if let [.., "mod", name] = pair[1].split(' ').collect::<Vec<_>>()[..]
                && let Some(name) = name.strip_suffix(';')
            {
                let candidates = [
                    folder.join(name).join("mod.rs"),
                    folder.join(format!("{name}.rs")),
                ];
                visit(
                    candidates.into_iter().find(|path| path.exists()).unwrap(),
                    found,
                );
            }
        }
        found.push((
            file,
            code.lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n"),
        ));
    }
    let mut found = Vec::new();
    visit(root().join("src").join(module).join("mod.rs"), &mut found);
    found
}

/// The top-level modules named after `crate::`, whether alone or in braces.
fn modules_used(code: &str) -> BTreeSet<&str> {
    let first_word = |text| {
        str::split(str::trim_start(text), |c: char| {
            !c.is_alphanumeric() && c != '_'
        })
        .next()
        .unwrap()
    };
    let mut used = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        used.insert(first_word(rest));
        let mut depth = 0;
        for (index, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => drop(used.insert(first_word(&rest[index + 1..]))),
                _ => {}
            }
        }
    }
    used.retain(|name| ARROWS.iter().any(|(module, _)| module == name));
    used
}

fn may_use(module: &str, other: &str) -> bool {
    let (_, direct) = ARROWS.iter().find(|(name, _)| *name == module).unwrap();
    other == module || other == "model" || direct.iter().any(|next| may_use(next, other))
}

#[test]
fn dependencies_follow_the_arrows() {
    assert_eq!(
        modules_used("use crate::{lag::{View, tui}, disk}; crate::wire::x()"),
        ["disk", "lag", "wire"].into()
    );
    let folders = fs::read_dir(root().join("src"))
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), ARROWS.len(), "a module has no arrows");
    for (module, _) in ARROWS {
        for (file, code) in sources(module) {
            for used in modules_used(&code) {
                assert!(may_use(module, used), "{} uses {used}", file.display());
            }
        }
    }
}

#[track_caller]
fn never_mention(modules: impl IntoIterator<Item = &'static str>, words: &[&str]) {
    for (file, code) in modules.into_iter().flat_map(sources) {
        let found: Vec<_> = words.iter().filter(|word| code.contains(**word)).collect();
        assert!(found.is_empty(), "{} mentions {found:?}", file.display());
    }
}

#[test]
fn pure_modules_use_no_runtime_files_clock_or_chance() {
    never_mention(PURE, &["tokio", "std::fs", "::now()", "new_v4", "Rng::new"]);
}

#[test]
fn nothing_above_the_cluster_trait_names_a_backend() {
    never_mention(
        ABOVE_THE_BACKENDS,
        &[
            "crate::engine",
            " engine::{",
            "remote::",
            "embedded::",
            "storage::",
        ],
    );
}

#[test]
fn the_codec_is_reached_only_through_wire() {
    never_mention(
        ARROWS
            .map(|(module, _)| module)
            .into_iter()
            .filter(|module| *module != "wire"),
        &["kacrab_protocol"],
    );
}

#[test]
fn unsafe_code_lives_in_one_file() {
    let files = ARROWS.iter().flat_map(|(module, _)| sources(module));
    let unsafe_files: Vec<_> = files
        .filter(|(_, code)| code.contains("unsafe_code"))
        .map(|(file, _)| file)
        .collect();
    assert_eq!(unsafe_files, [root().join("src/disk/map.rs")]);
}

#[test]
fn the_readme_links_every_page_and_no_link_is_broken() {
    let readme = root().join("README.md");
    let pages: Vec<PathBuf> = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let links = |page: &Path| -> Vec<PathBuf> {
        let text = fs::read_to_string(page).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap());
        targets
            .filter(|target| !target.contains("://"))
            .map(|target| page.with_file_name(target))
            .collect()
    };
    for page in &pages {
        assert!(
            links(&readme).contains(page),
            "the README does not link {}",
            page.display()
        );
    }
    for page in pages.iter().chain([&readme]) {
        links(page)
            .iter()
            .for_each(|link| assert!(link.exists(), "{} links {}", page.display(), link.display()));
    }
}
