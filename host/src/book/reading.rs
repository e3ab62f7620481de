use chargebook_engine::rules::Rules;

use super::document::{Checked, Node};

pub struct Reading {}

impl Reading {
    pub fn read(_root: &Node, _rules: &Rules) -> Checked<Self> {
        Ok(Self {})
    }
}
