//! Java's login settings: `LoginModule required name="value" ...;`, in `sasl.jaas.config` or in a JAAS file.
//!
//! No error quotes the text, which holds a password.

use std::{collections::BTreeMap, iter::Peekable, path::Path, str::Chars};

use super::{Values, files, keys};

const SECTION: &str = "KafkaClient";

#[derive(Clone, Default)]
pub struct Jaas {
    pub module: String,
    pub options: BTreeMap<String, String>,
}

enum Token {
    Word(String),
    Mark(char),
}

impl Jaas {
    /// From `sasl.jaas.config`, or from the JAAS file if the properties hold no login at all.
    pub fn find(values: &Values) -> Result<Self, String> {
        if let Some(text) = values.get(keys::JAAS) {
            return Self::parse(text);
        }
        let logins = [keys::USERNAME, keys::KEYTAB, keys::OIDC_CLIENT];
        let has_login = logins.iter().any(|key| values.get(key).is_some())
            || values.deferred(keys::TOKEN).is_some();
        let file = values.jaas_file.as_deref().filter(|_| !has_login);
        // On a broker's host, the variable often names the broker's own file.
        Ok(file.map_or_else(Self::default, |path| {
            Self::from_file(path).unwrap_or_else(|why| {
                tracing::warn!("the JAAS file in KAFKA_OPTS is passed over: {why}");
                Self::default()
            })
        }))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let tokens = statement(&mut text.chars().peekable(), "=;");
        tokens.and_then(|it| Self::entry(&it)).map_err(|why| {
            format!(
                "sasl.jaas.config {why}; write it as \
                 LoginModule required username=\"...\" password=\"...\";"
            )
        })
    }

    fn from_file(path: &Path) -> Result<Self, String> {
        Self::section(&files::read_secret(path)?)
            .map_err(|why| format!("{} {why}", files::shown(path)))
    }

    fn section(text: &str) -> Result<Self, &'static str> {
        let mut rest = text.chars().peekable();
        while rest.peek().is_some() {
            if let [Token::Word(name), Token::Mark('{'), entry @ ..] =
                &statement(&mut rest, "=;{}")?[..]
                && name == SECTION
            {
                return Self::entry(entry);
            }
        }
        Err("has no KafkaClient section")
    }

    fn entry(tokens: &[Token]) -> Result<Self, &'static str> {
        let [Token::Word(module), Token::Word(flag), options @ ..] = tokens else {
            return Err("does not start with a login module and a flag");
        };
        let flags = ["required", "requisite", "sufficient", "optional"];
        if !flags.contains(&flag.to_lowercase().as_str()) {
            return Err("lacks \"required\" after the login module");
        }
        let option = |tokens: &[Token]| match tokens {
            [Token::Word(name), Token::Mark('='), Token::Word(value)] => {
                Ok((name.clone(), value.clone()))
            }
            _ => Err("has an option that is not name=\"value\""),
        };
        Ok(Self {
            module: module.clone(),
            options: options.chunks(3).map(option).collect::<Result<_, _>>()?,
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    pub fn is_true(&self, name: &str) -> bool {
        (self.option(name)).is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
    }
}

/// The tokens up to the next semicolon. `marks` are those that end a bare word.
fn statement(rest: &mut Peekable<Chars>, marks: &str) -> Result<Vec<Token>, &'static str> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.next() {
        // A bare value may start with a slash.
        let may_comment = !matches!(tokens.last(), Some(Token::Mark('=')));
        match first {
            ';' => break,
            mark if marks.contains(mark) => tokens.push(Token::Mark(mark)),
            '"' | '\'' => {
                tokens.push(Token::Word(
                    quoted(rest, first).ok_or("has a quote that is not closed")?,
                ));
            }
            '/' if may_comment && rest.peek() == Some(&'/') => {
                _ = rest.find(|c| "\r\n".contains(*c))
            }
            '/' if may_comment && rest.next_if_eq(&'*').is_some() => {
                let mut previous = ' ';
                let end = rest.find(|c| (std::mem::replace(&mut previous, *c), *c) == ('*', '/'));
                end.ok_or("has a comment that is not closed")?;
            }
            space if space.is_whitespace() => {}
            _ => {
                let mut word = String::from(first);
                let in_word = |c: &char| !c.is_whitespace() && !marks.contains(*c);
                word.extend(std::iter::from_fn(|| rest.next_if(in_word)));
                tokens.push(Token::Word(word));
            }
        }
    }
    Ok(tokens)
}

fn quoted(rest: &mut Peekable<Chars>, quote: char) -> Option<String> {
    let mut word = String::new();
    loop {
        word.push(match rest.next()? {
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                literal => literal,
            },
            end if end == quote => return Some(word),
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_bare_or_in_either_quote() {
        let jaas =
            Jaas::parse(r#"a.Module REQUIRED user=bob  b = 'x y;=' password="q\"\\";"#).unwrap();
        assert_eq!(jaas.module, "a.Module");
        assert_eq!(
            Vec::from_iter(jaas.options.values()),
            ["x y;=", r#"q"\"#, "bob"]
        );
    }

    #[test]
    fn comments_and_other_sections_are_passed_over() {
        let line = "/* it's; ours **/ M required /**/ a=//b // c=d\n e='/* f */';";
        let file = format!(
            "KafkaServer {{ S required a='}}'; }};\n// KafkaClient\nKafkaClient{{{line}}};"
        );
        for jaas in [Jaas::parse(line).unwrap(), Jaas::section(&file).unwrap()] {
            assert_eq!(Vec::from_iter(jaas.options.values()), ["//b", "/* f */"]);
        }
        assert!(Jaas::section("Client { M required; };").is_err());
    }

    #[test]
    fn a_malformed_line_is_refused_without_its_password() {
        for text in [
            "M required password=\"hunter2",
            "M password=hunter2;",
            "M required /* hunter2;",
            "M required hunter2;",
            "",
        ] {
            assert!(!Jaas::parse(text).err().unwrap().contains("hunter2"));
        }
    }
}
