//! The built-in themes and the user's own, and which of them is in use.

use std::{fs, io, path::Path};

use lagtop_client::document::from_toml;
use lagtop_common::model::text::printable;

use super::{ColorSupport, Theme};

const BUILT_IN: [(&str, &str); 8] = [
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("ember", include_str!("../../themes/ember.toml")),
    ("fjord", include_str!("../../themes/fjord.toml")),
    ("moss", include_str!("../../themes/moss.toml")),
    ("paper", include_str!("../../themes/paper.toml")),
    ("contrast", include_str!("../../themes/contrast.toml")),
    ("ansi", include_str!("../../themes/ansi.toml")),
];
const MAX_FILE_BYTES: u64 = 64 * 1024;

/// Never empty.
#[derive(Clone, Debug)]
pub struct Themes {
    all: Vec<Theme>,
    current: usize,
    /// Why files of the user's were left out. A broken theme that is not in use must not keep
    /// anyone from the dashboard during an incident.
    pub skipped: Vec<String>,
}

impl Themes {
    /// A file in `folder` replaces a built-in theme of the same name.
    pub fn load(
        wanted: Option<&str>,
        folder: Option<&Path>,
        support: ColorSupport,
    ) -> Result<Self, String> {
        let wanted = wanted.unwrap_or(match support {
            ColorSupport::Sixteen => "ansi",
            _ => "dark",
        });
        let built_in = BUILT_IN.iter().map(|(name, text)| parse(name, text));
        let mut all = built_in.collect::<Result<Vec<_>, _>>()?;
        let mut skipped = Vec::new();
        for (name, loaded) in folder.map(read_folder).unwrap_or_default() {
            match (loaded, all.iter_mut().find(|theme| theme.name == name)) {
                (Ok(theme), Some(same_name)) => *same_name = theme,
                (Ok(theme), None) => all.push(theme),
                (Err(error), _) if name == wanted => return Err(error),
                (Err(error), _) => skipped.push(error),
            }
        }
        let Some(mut current) = all.iter().position(|theme| theme.name == wanted) else {
            let names: Vec<_> = all.iter().map(|theme| printable(&theme.name)).collect();
            return Err(format!(
                "there is no theme {wanted:?}; choose one of {}",
                names.join(", ")
            ));
        };
        if support == ColorSupport::None {
            let name = "none, as NO_COLOR is set".to_owned();
            (all, current) = (
                vec![Theme {
                    name,
                    ..Theme::default()
                }],
                0,
            );
        }
        Ok(Self {
            all,
            current,
            skipped,
        })
    }

    pub fn current(&self) -> &Theme {
        &self.all[self.current]
    }

    pub fn advance(&mut self) {
        self.current = (self.current + 1) % self.all.len();
    }
}

fn read_folder(folder: &Path) -> Vec<(String, Result<Theme, String>)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "toml")
    });
    paths.sort();
    let load = |path: &Path| {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let loaded = read(path)
            .map_err(|error| error.to_string())
            .and_then(|file| parse(&name, file))
            .map_err(|cause| printable(&format!("theme {}: {cause}", path.display())).into_owned());
        (name.into_owned(), loaded)
    };
    paths.iter().map(|path| load(path)).collect()
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("a theme is a text file of 64 KiB at most"));
    }
    fs::read(path)
}

fn parse(name: &str, file: impl AsRef<[u8]>) -> Result<Theme, String> {
    let theme: Theme =
        from_toml(file.as_ref()).map_err(|cause| match cause.find("missing field") {
            Some(start) => format!("{}; a theme sets every role", &cause[start..]),
            None => cause,
        })?;
    let name = name.to_owned();
    Ok(Theme { name, ..theme })
}

#[cfg(test)]
mod tests {
    use ratatui::style::Color;

    use super::*;

    /// WCAG 2's contrast ratio.
    fn contrast(a: Color, b: Color) -> f64 {
        let luminance = |color| {
            let Color::Rgb(red, green, blue) = color else {
                panic!("{color} is not RGB")
            };
            let linear = |channel: u8| match f64::from(channel) / 255.0 {
                low if low <= 0.04045 => low / 12.92,
                high => ((high + 0.055) / 1.055).powf(2.4),
            };
            0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05
        };
        let ratio = luminance(a) / luminance(b);
        ratio.max(ratio.recip())
    }

    fn load_with(file: &str, text: &str, wanted: &str) -> Result<Themes, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(file), text).unwrap();
        Themes::load(Some(wanted), Some(folder.path()), ColorSupport::Full)
    }

    #[test]
    fn text_is_readable_in_every_theme_on_plain_and_selected_rows() {
        for (name, text) in BUILT_IN.iter().filter(|(name, _)| *name != "ansi") {
            let t = parse(name, text).unwrap();
            let least = if *name == "contrast" { 7.0 } else { 4.5 };
            for ground in [t.surface, t.selection] {
                for ink in [
                    t.muted, t.text, t.bright, t.accent, t.ok, t.warning, t.critical, t.mark,
                ] {
                    let ratio = contrast(ink, ground);
                    assert!(ratio >= least, "{name}: {ink} on {ground} is {ratio:.2}");
                }
                for ink in [t.series, t.heat_high] {
                    assert!(contrast(ink, ground) >= 3.0, "{name}: {ink} on {ground}");
                }
            }
        }
    }

    #[test]
    fn every_file_in_the_themes_folder_is_built_in() {
        let files = read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("themes"));
        let mut built_in = BUILT_IN.map(|(name, _)| name);
        built_in.sort_unstable();
        assert!(files.iter().map(|(name, _)| name).eq(built_in));
    }

    #[test]
    fn a_theme_saved_on_windows_loads() {
        let text = format!("\u{feff}{}", BUILT_IN[1].1.replace('\n', "\r\n"));
        let themes = load_with("mine.toml", &text, "mine").unwrap();
        assert_eq!(themes.current().surface, Color::Rgb(0xfc, 0xfc, 0xfd));
    }

    #[test]
    fn a_broken_theme_is_fatal_only_when_chosen() {
        let text = BUILT_IN[0].1.replace("#1f2a3d", "blurple");
        let error = load_with("mine.toml", &text, "mine").unwrap_err();
        assert!(
            error.contains("mine.toml: line 3, selection: \"blurple\" is not a colour"),
            "{error}"
        );
        assert_eq!(
            load_with("mine.toml", &text, "dark").unwrap().skipped.len(),
            1
        );

        let error = load_with("mine.toml", "surface = 'red'", "mine").unwrap_err();
        assert!(error.contains("missing field `selection`"), "{error}");
        let error = load_with("mine.toml", "", "drak").unwrap_err();
        assert!(error.contains("choose one of dark, light"), "{error}");
    }
}
