//! Cuts an expression into tokens, each with its column.

use chargebook_sdk::Decimal;

use crate::mistake::{Parsed, mistake};

pub const MAX_CHARACTERS: usize = 1000;

/// A symbol comes before any that it starts with.
const SYMBOLS: [&str; 17] =
    ["==", "!=", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", "[", "]", ",", "."];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(Decimal),
    Text(String),
    /// In lower case.
    Word(String),
    Symbol(&'static str),
    End,
}

/// The last token is always [`Token::End`].
pub fn tokens(text: &str) -> Parsed<Vec<(usize, Token)>> {
    if text.chars().count() > MAX_CHARACTERS {
        let cause =
            format!("it is longer than {MAX_CHARACTERS} characters; move values into a table");
        return mistake(MAX_CHARACTERS + 1, cause);
    }
    let mut tokens = Vec::new();
    let mut rest = text;
    let mut column = 1;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if !first.is_whitespace() {
            let token;
            (token, length) = next(rest, first).or_else(|cause| mistake(column, cause))?;
            tokens.push((column, token));
        }
        column += rest[..length].chars().count();
        rest = &rest[length..];
    }
    tokens.push((column, Token::End));
    Ok(tokens)
}

/// The token that `rest` starts with, and its length in bytes.
fn next(rest: &str, first: char) -> Result<(Token, usize), String> {
    let run = |belongs: &dyn Fn(char) -> bool| rest.split(|c| !belongs(c)).next().unwrap_or(rest);
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    if first.is_ascii_digit() {
        let digits = run(&|c| in_word(c) || c == '.');
        let number = digits.replace('_', "").parse();
        let number = number.map_err(|cause| format!("`{digits}` {cause}; write one like 0.25"))?;
        return Ok((Token::Number(number), digits.len()));
    }
    if in_word(first) {
        let word = run(&in_word);
        return Ok((Token::Word(word.to_lowercase()), word.len()));
    }
    if first == '\'' || first == '"' {
        let unclosed = || format!("this text never ends; close it with {first}");
        let (text, _) = rest[1..].split_once(first).ok_or_else(unclosed)?;
        return Ok((Token::Text(text.to_owned()), text.len() + 2));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let remedy = match first {
        '&' => "write `and`",
        '|' => "write `or`",
        '!' => "write `not`",
        '%' => "write 25% as 0.25",
        _ => "remove it, or put text in quotes",
    };
    Err(format!("`{}` means nothing here; {remedy}", first.escape_debug()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_not_bytes() {
        let expected = [
            (1, Token::Text("é".into())),
            (5, Token::Symbol("<=")),
            (7, Token::Number(1000.into())),
            (13, Token::Word("sku".into())),
            (16, Token::End),
        ];
        assert_eq!(tokens("'é' <=1_000 SKU").unwrap(), expected);
    }

    #[test]
    fn a_number_is_never_rounded() {
        let refusal = tokens("0.0000000000001").unwrap_err().to_string();
        assert!(refusal.contains("more than 12 decimals"), "{refusal}");
    }
}
