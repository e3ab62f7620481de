//! Globs over text: `*`, `?`, `[a-z]` and `[!a-z]`.
//!
//! They are written here because old months must match as they did for ever, whatever a library's
//! next release does. `/` is not special.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(Vec<Token>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    Star,
    Literal(char),
    /// `?` is a negated class of nothing.
    Class {
        is_negated: bool,
        ranges: Vec<(char, char)>,
    },
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, &'static str> {
        if pattern.len() > 1024 {
            return Err("is longer than 1,024 bytes");
        }
        let mut tokens = Vec::new();
        let mut rest = pattern.chars();
        while let Some(character) = rest.next() {
            tokens.push(match character {
                '*' => Token::Star,
                '?' => Token::Class { is_negated: true, ranges: Vec::new() },
                '{' => return Err("has `{`; for alternatives give a list of globs"),
                '[' => {
                    let (class, after) =
                        rest.as_str().split_once(']').ok_or("has a `[` with no `]`")?;
                    rest = after.chars();
                    let members = class.strip_prefix(['!', '^']);
                    Token::Class {
                        is_negated: members.is_some(),
                        ranges: ranges(members.unwrap_or(class)),
                    }
                }
                literal => Token::Literal(literal),
            });
        }
        Ok(Self(tokens))
    }

    /// A missing value is the empty text, which only the empty glob matches.
    pub fn matches(&self, text: &str) -> bool {
        if text.is_empty() {
            return self.0.is_empty();
        }
        let mut at = 0;
        let mut rest = text.chars();
        let mut last_star = None;
        loop {
            if self.0.get(at) == Some(&Token::Star) {
                at += 1;
                last_star = Some((at, rest.clone()));
                continue;
            }
            let fits = match (self.0.get(at), rest.next()) {
                (None, None) => return true,
                (Some(Token::Literal(literal)), Some(next)) => *literal == next,
                (Some(Token::Class { is_negated, ranges }), Some(next)) => {
                    ranges.iter().any(|(low, high)| (*low..=*high).contains(&next)) != *is_negated
                }
                _ => false,
            };
            at += 1;
            if !fits {
                let Some((after_star, tried)) = &mut last_star else { return false };
                if tried.next().is_none() {
                    return false;
                }
                at = *after_star;
                rest = tried.clone();
            }
        }
    }
}

fn ranges(class: &str) -> Vec<(char, char)> {
    let characters: Vec<char> = class.chars().collect();
    let mut ranges = Vec::new();
    let mut rest = characters.as_slice();
    while let [low, '-', high, after @ ..] | [low @ high, after @ ..] = rest {
        ranges.push((*low, *high));
        rest = after;
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::Glob;

    #[test]
    fn globs_match_whole_values() {
        for (pattern, text, matches) in [
            ("vision-*", "vision-train", true),
            ("vision-*", "x-vision-train", false),
            ("*-prod", "a-prod-prod", true),
            ("a*b*c", "a/b/b/c", true),
            ("a*b*c", "abcb", false),
            ("h?00", "hé00", true),
            ("rack[1-3x]", "rack2", true),
            ("rack[!1-3]", "rack2", false),
            ("[*]", "*", true),
            ("*", "", false),
            ("", "", true),
            ("", "a", false),
        ] {
            assert_eq!(Glob::new(pattern).unwrap().matches(text), matches, "{pattern} on {text}");
        }
        assert!(Glob::new("{a,b}").is_err() && Glob::new("a[").is_err());
    }
}
