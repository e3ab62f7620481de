use chargebook_engine::rules::Rules;

use super::document::{Checked, Node};

pub struct Accounts {}

impl Accounts {
    pub fn read(_root: &Node, _rules: &Rules) -> Checked<Self> {
        Ok(Self {})
    }
}
