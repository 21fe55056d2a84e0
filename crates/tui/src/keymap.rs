//! Keys, and the action that each is bound to. No key has two meanings.

use std::{fmt, str::FromStr};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use lagtop_common::model::text::closest;

use super::{
    action::{ACTIONS, Action},
    config::{KeyList, Keys},
};

const NAMED_KEYS: [(&str, KeyCode); 16] = [
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift+tab", KeyCode::BackTab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
];

/// Shift is left out, since terminals fold it into the character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

impl Key {
    /// Always quits, whatever the bindings.
    pub const INTERRUPT: Self = Self {
        code: KeyCode::Char('c'),
        modifiers: KeyModifiers::CONTROL,
    };

    /// The character typed, if no modifier was held.
    pub fn letter(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self {
            code: event.code,
            modifiers: event.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT),
        }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut modifiers = KeyModifiers::NONE;
        let mut name = text;
        for (prefix, modifier) in [
            ("ctrl+", KeyModifiers::CONTROL),
            ("alt+", KeyModifiers::ALT),
        ] {
            if let Some(rest) = name.strip_prefix(prefix) {
                (name, modifiers) = (rest, modifiers | modifier);
            }
        }
        let named = NAMED_KEYS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        let function = name
            .strip_prefix(['f', 'F'])
            .and_then(|number| number.parse().ok());
        let code = match (named, function, name.parse::<char>()) {
            (Some((_, code)), ..) => *code,
            (_, Some(number @ 1..=12), _) => KeyCode::F(number),
            // A terminal sends the same byte for ctrl+r and ctrl+R.
            (.., Ok(letter))
                if modifiers.contains(KeyModifiers::CONTROL) && !letter.is_control() =>
            {
                KeyCode::Char(letter.to_ascii_lowercase())
            }
            (.., Ok(letter)) if !letter.is_control() => KeyCode::Char(letter),
            _ => {
                return Err(format!(
                    "{text:?} is not a key; write it like \"R\", \"ctrl+r\", \"alt+x\", \"f5\", \"space\" or \"pgdn\""
                ));
            }
        };
        Ok(Self { code, modifiers })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.modifiers.contains(KeyModifiers::CONTROL) {
            f.write_str("ctrl+")?;
        }
        if self.modifiers.contains(KeyModifiers::ALT) {
            f.write_str("alt+")?;
        }
        match (
            NAMED_KEYS.iter().find(|(_, code)| *code == self.code),
            self.code,
        ) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::F(number)) => write!(f, "f{number}"),
            (None, code) => write!(f, "{code}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Key, Action)>);

impl Keymap {
    pub fn new(overrides: &Keys) -> Result<Self, String> {
        let names = || ACTIONS.iter().map(|entry| entry.name);
        if let Some(unknown) = overrides
            .0
            .keys()
            .find(|name| !names().any(|known| known == *name))
        {
            let advice = closest(unknown, names()).map_or_else(
                || format!("the actions are {}", names().collect::<Vec<_>>().join(", ")),
                |name| format!("did you mean {name}?"),
            );
            return Err(format!("[keys] has no action {unknown:?}; {advice}"));
        }
        let mut keymap = Self(Vec::new());
        for entry in ACTIONS {
            let keys = match overrides.0.get(entry.name) {
                Some(KeyList::One(key)) => vec![key.as_str()],
                Some(KeyList::Many(keys)) => keys.iter().map(String::as_str).collect(),
                // A config.toml from before these actions may have a use for their keys.
                None if matches!(entry.action, Action::Incidents | Action::ChartAge)
                    && overrides.uses(entry.keys) =>
                {
                    vec![]
                }
                None => entry.keys.split(' ').collect(),
            };
            for key in keys {
                key.parse()
                    .and_then(|key| keymap.bind(key, entry.action))
                    .map_err(|cause| format!("[keys] {}: {cause}", entry.name))?;
            }
        }
        Ok(keymap)
    }

    fn bind(&mut self, key: Key, action: Action) -> Result<(), String> {
        match self.action(key) {
            _ if key == Key::INTERRUPT && action != Action::Quit => {
                Err(format!("\"{key}\" always quits; choose another key"))
            }
            Some(other) if other != action => Err(format!(
                "\"{key}\" is also bound to {}; give one of them another key, or [] for none",
                other.entry().name
            )),
            _ => {
                self.0.push((key, action));
                Ok(())
            }
        }
    }

    pub fn action(&self, key: Key) -> Option<Action> {
        let bound = self.0.iter().find(|(bound, _)| *bound == key);
        bound.map(|(_, action)| *action)
    }

    /// The keys of an action as the screen writes them.
    pub fn labels(&self, action: Action) -> impl Iterator<Item = String> {
        let bound = self.0.iter().filter(move |(_, bound)| *bound == action);
        bound.map(|(key, _)| match key.to_string().as_str() {
            "up" => "↑".to_owned(),
            "down" => "↓".to_owned(),
            "left" => "←".to_owned(),
            "right" => "→".to_owned(),
            name => name.to_owned(),
        })
    }

    /// The first key of an action, or its name if it has none.
    pub fn label(&self, action: Action) -> String {
        let first = self.labels(action).next();
        first.unwrap_or_else(|| action.entry().name.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keymap(table: &str) -> Result<Keymap, String> {
        Keymap::new(&toml::from_str(table).unwrap())
    }

    #[test]
    fn rebinding_replaces_the_default_keys() {
        let keymap = keymap("reset = ['ctrl+R', 'F5']\nskip = []").unwrap();
        let action = |key: &str| keymap.action(key.parse().unwrap());
        assert_eq!(["ctrl+r", "f5"].map(action), [Some(Action::Reset); 2]);
        assert_eq!(["R", "x"].map(action), [None; 2]);
    }

    #[test]
    fn mistakes_name_the_action_and_the_way_out() {
        for (table, expected) in [
            ("reset = 'c'", "[keys] reset: \"c\" is also bound to commit"),
            ("rest = 'r'", "did you mean reset?"),
            (
                "reset = 'hyper+r'",
                "[keys] reset: \"hyper+r\" is not a key",
            ),
            ("reset = 'ctrl+c'", "always quits"),
        ] {
            let error = keymap(table).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
        assert!(keymap("reset = 'c'\ncommit = 'R'").is_ok());
    }

    #[test]
    fn whatever_parses_as_a_key_reads_back_the_same() {
        let seeds = ["ctrl+alt+f5", "shift+tab", "ctrl+é", "+"].map(str::as_bytes);
        for bytes in seeds
            .into_iter()
            .flat_map(lagtop_common::testing::damage::mutations)
        {
            let text = String::from_utf8_lossy(&bytes);
            if let Ok(key) = text.parse::<Key>() {
                assert_eq!(key.to_string().parse(), Ok(key), "{text:?}");
            }
        }
    }
}
