//! The value of `sasl.jaas.config`: `LoginModule required name="value" ...;`.

use std::{collections::BTreeMap, iter::Peekable, str::Chars};

#[derive(Default)]
pub struct Jaas {
    pub module: String,
    pub options: BTreeMap<String, String>,
}

enum Token {
    Word(String),
    Equals,
}

impl Jaas {
    /// The error never quotes the text, which holds a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed = |why| {
            format!(
                "sasl.jaas.config {why}; write it as \
                 LoginModule required username=\"...\" password=\"...\";"
            )
        };
        let tokens = tokenize(text).ok_or_else(|| malformed("has a quote that is not closed"))?;
        let [Token::Word(module), Token::Word(flag), options @ ..] = &tokens[..] else {
            return Err(malformed("does not start with a login module and a flag"));
        };
        let flags = ["required", "requisite", "sufficient", "optional"];
        if !flags.contains(&flag.to_lowercase().as_str()) {
            return Err(malformed("lacks \"required\" after the login module"));
        }
        let option = |tokens: &[Token]| match tokens {
            [Token::Word(name), Token::Equals, Token::Word(value)] => {
                Ok((name.clone(), value.clone()))
            }
            _ => Err(malformed("has an option that is not name=\"value\"")),
        };
        Ok(Self {
            module: module.clone(),
            options: options.chunks(3).map(option).collect::<Result<_, _>>()?,
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }
}

fn tokenize(text: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = text.chars().peekable();
    while let Some(first) = rest.next() {
        match first {
            ';' => break,
            '=' => tokens.push(Token::Equals),
            '"' | '\'' => tokens.push(Token::Word(quoted(&mut rest, first)?)),
            space if space.is_whitespace() => {}
            _ => {
                let mut word = String::from(first);
                let in_word = |c: &char| !c.is_whitespace() && !"=;".contains(*c);
                word.extend(std::iter::from_fn(|| rest.next_if(in_word)));
                tokens.push(Token::Word(word));
            }
        }
    }
    Some(tokens)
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
    fn a_malformed_line_is_refused_without_its_password() {
        for text in [
            "M required password=\"hunter2",
            "M password=hunter2;",
            "M required hunter2;",
            "",
        ] {
            assert!(!Jaas::parse(text).err().unwrap().contains("hunter2"));
        }
    }
}
