//! MIG profiles, and the share of a card that each is. A card has two, four or seven slices.

use super::share::Share;
use super::spelling::{MAX_SLICES, ModelName, counted};

/// A model that can be sliced.
struct Card {
    number: &'static str,
    /// `None` where NVIDIA's sources differ, and only a profile's memory tells.
    slices: Option<u16>,
    /// The memory of its smallest version.
    gigabytes: u16,
}

const fn card(number: &'static str, slices: Option<u16>, gigabytes: u16) -> Card {
    Card { number, slices, gigabytes }
}

const CARDS: [Card; 13] = [
    card("a30", Some(4), 24),
    card("a100", Some(7), 40),
    card("a100l", Some(7), 80),
    card("a800", Some(7), 40),
    card("h20", Some(7), 96),
    card("h100", Some(7), 80),
    card("h800", Some(7), 80),
    card("h200", Some(7), 140),
    card("gh200", Some(7), 96),
    card("b200", Some(7), 180),
    card("gb200", Some(7), 180),
    card("b300", Some(7), 260),
    card("gb300", Some(7), 260),
];
/// The RTX PRO cards, whose numbers older cards have too.
const PRO_CARDS: [Card; 3] =
    [card("4500", Some(2), 32), card("5000", None, 48), card("6000", Some(4), 96)];

fn card_of(name: &ModelName) -> Option<&'static Card> {
    let cards: &'static [Card] = if name.variants().contains(&"pro") { &PRO_CARDS } else { &CARDS };
    cards.iter().find(|card| name.has(card.number))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Profile {
    /// The slices of the GPU instance: 3 in `1c.3g.20gb`.
    pub slices: u16,
    /// The slices of the compute instance: 1 in `1c.3g.20gb`, and 3 in `3g.20gb`.
    compute_slices: u16,
    pub gigabytes: Option<u16>,
}

impl Profile {
    /// The profile in a name such as `a100_3g.20gb`, `a100_3g` or `a100l.3`.
    pub fn named_in(text: &str) -> Option<Self> {
        let name = ModelName::new(text);
        let is_count = |count: &u16| (1..=MAX_SLICES).contains(count);
        let slices_of = |term: &String| counted(term, "g").filter(is_count);
        let Some(place) = name.terms.iter().position(|term| slices_of(term).is_some()) else {
            let slices = text.rsplit_once('.')?.1.parse().ok().filter(is_count)?;
            return card_of(&name).map(|_| Self {
                slices,
                compute_slices: slices,
                gigabytes: None,
            });
        };
        let slices = slices_of(&name.terms[place])?;
        let gigabytes =
            name.terms.get(place + 1).and_then(|term| counted(term.split_once('.')?.1, "gb"));
        // In `gtx1060_3g`, the size is the card's memory.
        if gigabytes.is_none() && name.has_four_digits() && card_of(&name).is_none() {
            return None;
        }
        let compute_slices = name.terms.iter().find_map(|term| counted(term, "c"));
        Some(Self { slices, compute_slices: compute_slices.unwrap_or(slices), gigabytes })
    }

    /// Whether the profile is all of a GPU instance, and not one of several compute instances in
    /// it.
    pub fn is_whole_instance(self) -> bool {
        self.compute_slices == self.slices
    }

    /// `model` is any text that names the card. `None` if neither it nor the profile tells how
    /// many slices the card has, or if the card has too few.
    pub fn share(self, model: &str) -> Option<Share> {
        let slices = match card_of(&ModelName::new(model)) {
            Some(card) => card.slices.or_else(|| self.slices_of_pro_5000()),
            None => self.slices_of_any_card(),
        };
        Share::new(self.compute_slices.into(), slices?.into())
    }

    /// The RTX PRO 5000 has 48 or 72 GB.
    fn slices_of_pro_5000(self) -> Option<u16> {
        match self.gigabytes? / self.slices {
            12 | 18 => Some(4),
            24 | 36 => Some(2),
            _ => None,
        }
    }

    /// Some profiles exist only on cards of one size. `1g.12gb` and `1g.24gb` exist on several.
    fn slices_of_any_card(self) -> Option<u16> {
        match (self.slices, self.gigabytes) {
            (3 | 7, _)
            | (1, Some(5 | 10 | 20 | 23 | 35 | 45))
            | (2, Some(10 | 20 | 35 | 45))
            | (4, Some(20 | 40 | 47 | 71 | 90)) => Some(7),
            (1, Some(6)) | (2, Some(12)) | (4, Some(24 | 96)) => Some(4),
            _ => None,
        }
    }
}

/// Whether a name with no profile may still be a slice's, as `a100_mig` and `a100_10gb` may.
pub fn may_name_slice(text: &str) -> bool {
    let name = ModelName::new(text);
    let says_so = (name.has("mig") || name.has("slice")) && !name.has("no") && !name.has("non");
    let is_small = |card: &Card| {
        let ends_in_count = name.terms.last().and_then(|term| term.parse::<u16>().ok());
        name.gigabytes().is_some_and(|size| size < card.gigabytes)
            || ends_in_count.is_some_and(|count| count <= MAX_SLICES)
    };
    says_so || card_of(&name).is_some_and(is_small)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_its_slices_over_the_cards() {
        for (name, share) in [
            ("a100_3g.20gb", "3/7"),
            ("a100_1g", "1/7"),
            ("a100-mig2g", "2/7"),
            ("a100l.2", "2/7"),
            ("a100_3g20gb", "3/7"),
            ("a100_1c.3g.20gb", "1/7"),
            ("nvidia_h100_80gb_hbm3_1g.10gb", "1/7"),
            ("h100_nvl_1g.24gb", "1/7"),
            ("1g.10gb", "1/7"),
            ("a30_1g", "0.25"),
            ("2g.12gb", "0.5"),
            ("rtxpro6000_1g.24gb", "0.25"),
            ("NVIDIA-RTX-PRO-5000-Blackwell-MIG-1g.12gb", "0.25"),
            ("NVIDIA-RTX-PRO-5000-Blackwell-MIG-1g.24gb", "0.5"),
            ("rtx_pro_4500_1g.16gb", "0.5"),
        ] {
            let found = Profile::named_in(name).and_then(|profile| profile.share(name));
            assert_eq!(found.map(|share| share.to_string()).as_deref(), Some(share), "{name}");
        }
    }

    #[test]
    fn a_slice_of_unknown_size_is_not_guessed() {
        for name in ["1g.24gb", "z900_2g", "a30_7g"] {
            assert_eq!(Profile::named_in(name).unwrap().share(name), None, "{name}");
        }
        for name in ["a100_mig", "a100mig", "a100_10gb", "h100-20", "a100_2"] {
            assert!(Profile::named_in(name).is_none() && may_name_slice(name), "{name}");
        }
    }

    #[test]
    fn a_whole_card_is_no_slice() {
        for name in ["a10g", "a100_40g", "a100-sxm4-80gb", "gtx1060_3g", "v100_16gb", "a100_no_mig"]
        {
            assert!(Profile::named_in(name).is_none() && !may_name_slice(name), "{name}");
        }
    }
}
