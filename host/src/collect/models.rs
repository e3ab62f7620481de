//! From the many spellings of a GPU's model to a SKU, and to the share of a card that is held.

use std::fmt;

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

const ONE: i128 = Decimal::ONE.scaled();
const BRANDS: [&str; 4] = ["nvidia", "tesla", "geforce", "quadro"];

/// A part of one card, above 0 and at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    above: i128,
    below: i128,
}

impl Share {
    pub const WHOLE: Self = Self { above: 1, below: 1 };

    pub fn new(above: i128, below: i128) -> Option<Self> {
        Some(Self { above, below }).filter(|share| above <= below && share.scaled() > 0)
    }

    /// Times 10^12.
    pub fn scaled(self) -> i128 {
        mul_div(self.above, ONE, self.below).unwrap_or(0)
    }
}

/// As a decimal if that is exact, or if the terms are too large for a usage file.
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if u32::try_from(self.below).is_ok() && self.above * ONE % self.below != 0 {
            return write!(f, "{}/{}", self.above, self.below);
        }
        write!(f, "{}", Decimal::from_scaled(self.scaled()).unwrap_or_default())
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn has_digit(word: &str) -> bool {
    word.contains(|character: char| character.is_ascii_digit())
}

/// A number and then that unit, as in `3g`.
fn counted(word: &str, unit: &str) -> Option<u16> {
    word.strip_suffix(unit)?.parse().ok()
}

/// The compute slices of the MIG profile in a name, such as 3 in `a100_3g.20gb`.
pub fn mig_slices(name: &str) -> Option<u16> {
    let words = words(name);
    let profile = |pair: &[String]| counted(&pair[1], "gb").and(counted(&pair[0], "g"));
    let slices = words.windows(2).find_map(profile)?;
    Some(words.iter().find_map(|word| counted(word, "c")).unwrap_or(slices))
}

/// `model` is any text that names the card.
pub fn mig_share(slices: u16, model: &str) -> Option<Share> {
    let has_four = words(model).iter().any(|word| ["a30", "6000"].contains(&word.as_str()));
    Share::new(slices.into(), if has_four { 4 } else { 7 })
}

/// Exporters write one model with spaces, hyphens or underscores, so names are matched by words.
#[derive(Clone, Debug, Default)]
pub struct Skus {
    /// The site's own, then the SKUs that the book names: each one's words, and its SKU.
    tiers: [Vec<(Vec<String>, String)>; 2],
}

impl Skus {
    pub fn new(mapped: Vec<(String, String)>, named: &[String]) -> Self {
        let mapped = mapped.into_iter().map(|(model, sku)| (words(&model), sku));
        let named = named.iter().filter(|sku| has_digit(sku)).map(|sku| (words(sku), sku.clone()));
        Self { tiers: [mapped.collect(), named.collect()] }
    }

    /// `None` if the name is empty, or only a MIG profile.
    pub fn of(&self, model: &str) -> Option<String> {
        let mut words = words(model);
        let best = |tier: &Vec<(Vec<String>, String)>| {
            let fitting = tier.iter().filter(|(wanted, _)| {
                !wanted.is_empty() && wanted.iter().all(|word| words.contains(word))
            });
            fitting.max_by_key(|(wanted, sku)| (wanted.len(), sku)).map(|(_, sku)| sku.clone())
        };
        if let Some(sku) = self.tiers.iter().find_map(best) {
            return Some(sku);
        }
        let is_profile = |word: &String| {
            word == "mig"
                || ["g", "c"].iter().any(|unit| counted(word, unit).is_some_and(|n| n < 8))
        };
        words.truncate(words.iter().position(is_profile).unwrap_or(words.len()));
        words.truncate(words.iter().position(|word| has_digit(word)).map_or(4, |at| at + 1));
        let brands = words.iter().take_while(|word| BRANDS.contains(&word.as_str())).count();
        let name = words[brands.min(words.len().saturating_sub(1))..].join("-").to_uppercase();
        Some(name.chars().take(60).collect()).filter(|_| !name.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_one_sku_however_it_is_spelt() {
        let mapped = vec![("A100 40GB".to_owned(), "small".to_owned())];
        let skus = Skus::new(mapped, &["H100".to_owned(), "H100-NVL".to_owned()]);
        for (model, sku) in [
            ("NVIDIA H100 80GB HBM3", "H100"),
            ("nvidia_h100_nvl", "H100-NVL"),
            ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "small"),
            ("NVIDIA A100-SXM4-80GB", "A100"),
            ("a100_3g.20gb", "A100"),
            ("Tesla T4", "T4"),
            ("NVIDIA A10G", "A10G"),
            ("NVIDIA GeForce RTX 4090", "RTX-4090"),
            ("tesla", "TESLA"),
        ] {
            assert_eq!(skus.of(model).as_deref(), Some(sku));
        }
        assert_eq!([skus.of(""), skus.of("1g.10gb")], [None, None]);
    }
}
