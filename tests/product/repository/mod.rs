//! Rules about the source tree itself.

mod layers;

use std::{
    fs,
    path::{Path, PathBuf},
};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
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
