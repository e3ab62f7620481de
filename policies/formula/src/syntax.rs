//! Parses tokens into a tree whose depth is bounded, so that nothing that walks it can overflow
//! the stack.

use chargebook_sdk::Decimal;

use crate::mistake::{Parsed, mistake};
use crate::token::{Token, tokens};

pub const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// How tightly things bind, beside the operators' own numbers.
const NOT: u8 = 3;
const COMPARE: u8 = 4;
const NEGATE: u8 = 7;

const OPERATORS: [(&str, Operator, u8); 12] = [
    ("or", Operator::Or, 1),
    ("and", Operator::And, 2),
    ("==", Operator::Compare(Comparison::Equal), COMPARE),
    ("!=", Operator::Compare(Comparison::Unequal), COMPARE),
    ("<", Operator::Compare(Comparison::Less), COMPARE),
    ("<=", Operator::Compare(Comparison::AtMost), COMPARE),
    (">", Operator::Compare(Comparison::Greater), COMPARE),
    (">=", Operator::Compare(Comparison::AtLeast), COMPARE),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
];

#[derive(Debug)]
pub struct Node {
    pub column: usize,
    pub shape: Shape,
    pub children: Vec<Node>,
    depth: usize,
}

#[derive(Debug, PartialEq)]
pub enum Shape {
    Number(Decimal),
    Text(String),
    Name(String),
    /// Such as `label.queue`.
    Dotted(String, String),
    Not,
    Negate,
    Binary(Operator),
    /// The first child is looked for among the others.
    In,
    Call(String),
    /// An argument such as `hour = time`.
    Key(String),
}

pub fn parse(text: &str) -> Parsed<Node> {
    let mut parser = Parser { tokens: tokens(text)?, at: 0, nesting: 0 };
    let node = parser.expression(0)?;
    match parser.peek(0) {
        Token::End => Ok(node),
        _ => parser.unexpected("an operator or the end"),
    }
}

fn too_deep<T>(column: usize) -> Parsed<T> {
    mistake(column, format!("it nests more than {MAX_DEPTH} deep; use a table, `in` or more rules"))
}

fn node(column: usize, shape: Shape, children: Vec<Node>) -> Parsed<Node> {
    match 1 + children.iter().map(|child| child.depth).max().unwrap_or(0) {
        depth @ ..=MAX_DEPTH => Ok(Node { column, shape, children, depth }),
        _ => too_deep(column),
    }
}

struct Parser {
    tokens: Vec<(usize, Token)>,
    at: usize,
    /// Brackets deepen the parser's stack and not the tree, so they are counted apart.
    nesting: usize,
}

impl Parser {
    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(_, token)| token)
    }

    fn column(&self) -> usize {
        self.tokens.get(self.at).map_or(1, |(column, _)| *column)
    }

    fn sees(&self, spelling: &str) -> bool {
        match self.peek(0) {
            Token::Word(word) => word == spelling,
            Token::Symbol(symbol) => *symbol == spelling,
            _ => false,
        }
    }

    fn eat(&mut self, spelling: &str) -> bool {
        let seen = self.sees(spelling);
        self.at += usize::from(seen);
        seen
    }

    fn require(&mut self, spelling: &str) -> Parsed<()> {
        if self.eat(spelling) { Ok(()) } else { self.unexpected(&format!("`{spelling}`")) }
    }

    fn unexpected<T>(&self, expected: &str) -> Parsed<T> {
        let found = match self.peek(0) {
            Token::Symbol("=") => "`=`; to compare, write `==`".to_owned(),
            Token::Symbol(symbol) => format!("`{symbol}`"),
            Token::Word(word) => format!("`{word}`"),
            Token::Number(number) => format!("`{number}`"),
            Token::Text(_) => "text".to_owned(),
            Token::End => "the end".to_owned(),
        };
        mistake(self.column(), format!("expected {expected}, and found {found}"))
    }

    /// Takes in every operator that binds more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Parsed<Node> {
        self.nesting += 1;
        if self.nesting > MAX_DEPTH {
            return too_deep(self.column());
        }
        let mut left = self.operand()?;
        loop {
            let column = self.column();
            let next = OPERATORS.iter().find(|(name, _, binds)| *binds > floor && self.sees(name));
            left = if let Some((_, operator, binds)) = next {
                self.at += 1;
                node(column, Shape::Binary(*operator), vec![left, self.expression(*binds)?])?
            } else if COMPARE > floor && self.eat("in") {
                self.require("[")?;
                node(column, Shape::In, self.list(vec![left], "]")?)?
            } else {
                self.nesting -= 1;
                return Ok(left);
            };
        }
    }

    fn operand(&mut self) -> Parsed<Node> {
        let column = self.column();
        if self.eat("(") {
            let inner = self.expression(0)?;
            return self.require(")").map(|()| inner);
        }
        for (spelling, shape, binds) in [("not", Shape::Not, NOT), ("-", Shape::Negate, NEGATE)] {
            if self.eat(spelling) {
                return node(column, shape, vec![self.expression(binds)?]);
            }
        }
        let shape = match self.peek(0).clone() {
            Token::Number(number) => Shape::Number(number),
            Token::Text(text) => Shape::Text(text),
            Token::Word(word) => Shape::Name(word),
            Token::Symbol(_) | Token::End => return self.unexpected("a value"),
        };
        self.at += 1;
        match shape {
            Shape::Name(name) if self.eat("(") => {
                node(column, Shape::Call(name), self.list(Vec::new(), ")")?)
            }
            Shape::Name(family) if self.eat(".") => {
                let (Token::Word(name) | Token::Text(name)) = self.peek(0).clone() else {
                    return self.unexpected("a name");
                };
                self.at += 1;
                node(column, Shape::Dotted(family, name), Vec::new())
            }
            shape => node(column, shape, Vec::new()),
        }
    }

    fn list(&mut self, mut items: Vec<Node>, close: &str) -> Parsed<Vec<Node>> {
        loop {
            let column = self.column();
            items.push(match (self.peek(0).clone(), self.peek(1)) {
                (Token::Word(key) | Token::Text(key), Token::Symbol("=")) => {
                    self.at += 2;
                    node(column, Shape::Key(key), vec![self.expression(0)?])?
                }
                _ => self.expression(0)?,
            });
            if !self.eat(",") {
                return self.require(close).map(|()| items);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(node: &Node) -> String {
        let children: Vec<String> = node.children.iter().map(outline).collect();
        match &node.shape {
            Shape::Name(name) => name.clone(),
            Shape::Binary(operator) => format!("{operator:?}({})", children.join(" ")),
            shape => format!("{shape:?}({})", children.join(" ")),
        }
    }

    #[test]
    fn operators_bind_as_in_arithmetic_and_from_the_left() {
        let shown = |text| outline(&parse(text).unwrap());
        assert_eq!(shown("a - b - -c * d"), "Subtract(Subtract(a b) Multiply(Negate(c) d))");
        assert_eq!(shown("a or not b in [c] and d"), "Or(a And(Not(In(b c)) d))");
    }

    #[test]
    fn depth_is_limited_however_it_is_reached() {
        let brackets = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
        assert!(parse(&brackets(MAX_DEPTH - 1)).is_ok());
        for text in [brackets(400), "-".repeat(900), "1+".repeat(400) + "1", "f(".repeat(400)] {
            assert!(parse(&text).unwrap_err().to_string().contains("more than 32 deep"));
        }
    }
}
