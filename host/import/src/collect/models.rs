//! From the many spellings of a GPU's model to a SKU.

use chargebook_format::words::excerpt;

use super::spelling::{
    BRANDS, MAX_SLICES, ModelName, VARIANTS, counted, has_digit, is_size, words,
};

/// Words that a spelling may leave out and still name the same card.
const OPTIONAL_WORDS: [&str; 4] = ["rtx", "gtx", "generation", "blackwell"];
const FORM_FACTORS: [&str; 3] = ["sxm", "pcie", "nvl"];

/// A site's own table from words of a name to a value. The key with the most words wins.
#[derive(Clone, Debug)]
pub struct ByWords<T>(Vec<(ModelName, T)>);

impl<T> ByWords<T> {
    pub fn new(entries: impl IntoIterator<Item = (String, T)>) -> Self {
        Self(entries.into_iter().map(|(key, value)| (model_name(&key), value)).collect())
    }

    pub fn get(&self, text: &str) -> Option<&T> {
        if self.0.is_empty() {
            return None;
        }
        let name = reported_name(text);
        let fitting = self.0.iter().filter(|(key, _)| name.has_all_of(key));
        let best = fitting.max_by_key(|(key, _)| (key.terms.len(), key.number() == name.number()));
        best.map(|(_, value)| value)
    }
}

/// A SKU of the book whose name is that of a model.
#[derive(Clone, Debug)]
struct BookSku {
    sku: String,
    /// The terms that a model's name must have.
    required: ModelName,
    variants: Vec<&'static str>,
    is_priced: bool,
}

impl BookSku {
    fn new(sku: &str, priced: &[String]) -> Self {
        let mut required = model_name(sku);
        let variants = required.variants();
        let optional = [&BRANDS[..], &OPTIONAL_WORDS, &VARIANTS].concat();
        required.terms.retain(|term| !optional.contains(&term.as_str()));
        let is_priced = priced.iter().any(|name| name == sku);
        Self { sku: sku.to_owned(), required, variants, is_priced }
    }

    fn fits(&self, model: &ModelName) -> bool {
        model.has_all_of(&self.required) && model.variants() == self.variants
    }

    /// Whether the SKU is the same model, with a detail that the model's name neither has nor
    /// denies.
    fn may_fit(&self, model: &ModelName) -> bool {
        let form = |name: &ModelName| FORM_FACTORS.into_iter().find(|form| name.has(form));
        let sizes = self.required.gigabytes().zip(model.gigabytes());
        let forms = form(&self.required).zip(form(model));
        self.required.number().is_some_and(|number| model.has(number))
            && model.variants() == self.variants
            && sizes.is_none_or(|(own, other)| own == other)
            && forms.is_none_or(|(own, other)| own == other)
    }
}

/// Some call the RTX 6000 Ada an A6000 Ada.
fn model_name(text: &str) -> ModelName {
    let mut name = ModelName::new(text);
    if name.variants().contains(&"ada") {
        for term in name.terms.iter_mut().filter(|term| has_digit(term)) {
            *term = term.trim_start_matches('a').to_owned();
        }
    }
    name
}

/// A reported name, with the terms that it implies.
fn reported_name(text: &str) -> ModelName {
    let mut name = model_name(text);
    let has_any = |terms: &[&str]| terms.iter().any(|term| name.has(term));
    let implied: &[&str] = match name.number() {
        // Sites mark the version with more memory as large.
        Some("a100l") => &["a100", "80gb"],
        Some("v100l") => &["v100", "32gb"],
        Some("p100l") => &["p100", "16gb"],
        // Only `1g.10gb` is a profile of both versions.
        Some("a100") if has_any(&["1g.5gb", "2g.10gb", "3g.20gb", "4g.20gb", "7g.40gb"]) => {
            &["40gb"]
        }
        Some("a100") if has_any(&["1g.20gb", "2g.20gb", "3g.40gb", "4g.40gb", "7g.80gb"]) => {
            &["80gb"]
        }
        // The driver calls the SXM5 card `NVIDIA H100 80GB HBM3`.
        Some("h100") if name.has("hbm3") && !name.has("nvl") => &["sxm", "sxm5"],
        _ => &[],
    };
    name.terms.extend(implied.iter().map(|term| (*term).to_owned()));
    name
}

#[derive(Clone, Debug)]
pub struct Skus {
    mapped: ByWords<String>,
    of_book: Vec<BookSku>,
}

impl Skus {
    /// `declared` are the SKUs under `[skus]`, and `priced` those that the book's steps name.
    pub fn new(mapped: ByWords<String>, declared: &[String], priced: &[String]) -> Self {
        let models = declared.iter().chain(priced).filter(|sku| has_digit(sku));
        Self { mapped, of_book: models.map(|sku| BookSku::new(sku, priced)).collect() }
    }

    /// Whether a GPU's model can change its price.
    pub fn prices_by_model(&self) -> bool {
        self.of_book.iter().any(|sku| sku.is_priced)
    }

    /// The SKU that the site's table or the book has for a model.
    pub fn listed(&self, model: &str) -> Option<String> {
        if let Some(sku) = self.mapped.get(model) {
            return Some(sku.clone());
        }
        let name = reported_name(model);
        let fitting = self.of_book.iter().filter(|sku| sku.fits(&name));
        let best = fitting.max_by_key(|sku| {
            (sku.required.number() == name.number(), sku.required.terms.len(), &sku.sku)
        });
        best.map(|sku| sku.sku.clone())
    }

    /// `None` if the name is empty, or only a MIG profile.
    pub fn of(&self, model: &str) -> Option<String> {
        self.listed(model).or_else(|| short_name(model))
    }

    /// A message, if a model that has no SKU in the book may still be a priced SKU.
    pub fn ambiguity(&self, model: &str) -> Option<String> {
        let name = reported_name(model);
        let near = self.of_book.iter().find(|sku| sku.is_priced && sku.may_fit(&name))?;
        self.listed(model)
            .is_none()
            .then(|| format!("`{}` may or may not be the book's {}", excerpt(model, 80), near.sku))
    }
}

/// The words up to the model's number, without the brand, and then any variant.
fn short_name(model: &str) -> Option<String> {
    let name = ModelName::new(model);
    if name.terms.iter().all(|term| term == "mig" || is_size(term)) {
        return None;
    }
    let is_profile = |word: &String| {
        let mut counts = ["g", "c"].into_iter().filter_map(|unit| counted(word, unit));
        word == "mig" || counts.any(|count| count <= MAX_SLICES)
    };
    let mut words = words(model);
    words.truncate(words.iter().position(is_profile).unwrap_or(words.len()));
    words.truncate(words.iter().position(|word| has_digit(word)).map_or(4, |at| at + 1));
    let brands = words.iter().take_while(|word| BRANDS.contains(&word.as_str())).count();
    let mut short = words[brands.min(words.len().saturating_sub(1))..].join("-");
    for variant in name.variants() {
        if !short.contains(variant) {
            short = format!("{short}-{variant}");
        }
    }
    Some(short.to_uppercase().chars().take(60).collect()).filter(|_| !short.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn book(priced: &[&str]) -> Skus {
        let mapped = ByWords::new([("A100 40GB".to_owned(), "small".to_owned())]);
        let priced: Vec<String> = priced.iter().map(|sku| (*sku).to_owned()).collect();
        Skus::new(mapped, &[], &priced)
    }

    fn assert_skus(skus: &Skus, pairs: &[(&str, &str)]) {
        for (model, sku) in pairs {
            assert_eq!(skus.of(model).as_deref(), Some(*sku), "{model}");
        }
    }

    #[test]
    fn a_model_has_one_sku_however_it_is_spelt() {
        let skus = book(&[
            "H100",
            "H100-NVL",
            "A100-80",
            "RTX6000",
            "RTX 6000 Ada",
            "RTXPRO6000",
            "A6000",
        ]);
        let pairs = [
            ("NVIDIA H100 80GB HBM3", "H100"),
            ("h-100", "H100"),
            ("nvidia_h100_nvl", "H100-NVL"),
            ("h100nvl", "H100-NVL"),
            ("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "small"),
            ("a100_40g", "small"),
            ("NVIDIA A100-SXM4-80GB", "A100-80"),
            ("a10080gb", "A100-80"),
            ("a100l.2", "A100-80"),
            ("a100_3g.40gb", "A100-80"),
            ("a100_3g.20gb", "small"),
            ("quadro_rtx_6000", "RTX6000"),
            ("nvidia_rtx_6000_ada_generation", "RTX 6000 Ada"),
            ("6000ada", "RTX 6000 Ada"),
            ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTXPRO6000"),
            ("rtxa6000", "A6000"),
        ];
        assert_skus(&skus, &pairs);
    }

    #[test]
    fn a_model_that_the_book_lacks_keeps_a_short_name_of_its_own() {
        let skus = book(&["RTX6000", "RTX-4070", "A10", "L40"]);
        let pairs = [
            ("NVIDIA RTX 6000 Ada Generation", "RTX-6000-ADA"),
            ("NVIDIA RTX PRO 6000 Blackwell", "RTX-PRO-6000"),
            ("NVIDIA GeForce RTX 4070 Ti", "RTX-4070-TI"),
            ("NVIDIA GeForce RTX 4090", "RTX-4090"),
            ("NVIDIA A10G", "A10G"),
            ("NVIDIA L40S", "L40S"),
            ("a100_1g.10gb", "A100"),
            ("Tesla T4", "T4"),
            ("tesla", "TESLA"),
        ];
        assert_skus(&skus, &pairs);
        assert_eq!([skus.of(""), skus.of("1g.10gb")], [None, None]);
    }

    #[test]
    fn a_name_that_lacks_the_books_detail_is_ambiguous() {
        let skus = book(&["V100-32GB", "H100-SXM"]);
        assert!(skus.ambiguity("v100").is_some());
        for model in ["Tesla V100-SXM2-16GB", "NVIDIA H100 PCIe", "NVIDIA H100 80GB HBM3", "t4"] {
            assert_eq!(skus.ambiguity(model), None, "{model}");
        }
    }
}
