use chargebook_engine::rules::Rules;

use super::document::{Checked, Node};

pub struct Collectors {}

impl Collectors {
    pub fn read(_root: &Node, _rules: &Rules) -> Checked<Self> {
        Ok(Self {})
    }
}
