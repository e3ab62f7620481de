//! The parts of a book that decide no amount: inputs, budgets, accounts and collectors.

use chargebook_book::Book;
use chargebook_format::ledger::Account;
use chargebook_sdk::LocalHour;

use crate::outcome::assert_says;
use crate::support::{Folder, book_with};

const CENTERS: &str =
    "[cost_centers]\nresearch = {}\nvision = { parent = \"research\" }\nsales = {}\n";

#[test]
fn inputs_are_found_in_order_without_an_editors_stray_files() {
    let folder = Folder::new();
    for name in ["usage/b.csv", "usage/a.csv", "usage/.a.csv.swp", "usage/~$b.xlsx"] {
        folder.write(name, "");
    }
    let inputs = folder.open().unwrap().inputs().unwrap();
    let names: Vec<&str> = inputs.usage.iter().map(|file| file.name.as_str()).collect();
    assert_eq!(names, ["usage/a.csv", "usage/b.csv"]);
    assert_eq!(inputs.unmatched, ["costs*"]);
}

#[test]
fn a_book_that_was_sent_names_no_files() {
    let book = book_with("[inputs]\nusage = \"Cargo.toml\"").unwrap();
    assert_eq!(book.inputs().unwrap().usage, []);
}

#[test]
fn a_months_own_budget_replaces_the_monthly_one() {
    let budgets = "[budgets]\nsales = 50\nvision = { monthly = 100, 2026-02 = 70 }";
    let book = book_with(&format!("{CENTERS}{budgets}")).unwrap();
    let of = |period: &str| -> Vec<String> {
        let budgets = book.budgets.of(period.parse().unwrap());
        budgets.iter().map(|budget| format!("{} {}", budget.cost_center, budget.amount)).collect()
    };
    assert_eq!(of("2026-01"), ["sales 50", "vision 100"]);
    assert_eq!(of("2026-02"), ["sales 50", "vision 70"]);
    let percent = "[budgets]\nsales = { monthly = 50, thresholds = [80] }";
    assert_says(book_with(&format!("{CENTERS}{percent}")), &["for 80%, write 0.8"]);
}

#[test]
fn a_cost_center_takes_the_account_code_of_its_nearest_parent() {
    let codes = "[accounts]\ncost_centers = { research = \"6100\", \"*\" = \"6900\" }";
    let accounts = book_with(&format!("{CENTERS}{codes}")).unwrap().accounts;
    let code = |name: &str| {
        let account = Account::CostCenter(name.to_owned());
        accounts.code(&account, &accounts.parents(&account, LocalHour::from_hours(0)))
    };
    assert_eq!(code("vision").unwrap(), "6100");
    assert_eq!(code("sales").unwrap(), "6900");
    assert_says(
        book_with("[accounts]\npools = { gpu = \"4000\" }"),
        &["no step has the pool `gpu`"],
    );
}

#[test]
fn collectors_know_what_the_steps_price() {
    let with_step = |policy: &str, params: &str| -> Book {
        let step =
            format!("name = \"s\"\npool = \"gpu\"\npolicy = \"{policy}\"\nparams = {params}");
        book_with(&format!("[[step]]\n{step}")).unwrap()
    };
    let by_model = with_step("rate-card", r#"{ rates = [{ sku = "H100", price = 2 }] }"#);
    let skus = &by_model.collectors.slurm.site.skus;
    assert!(skus.prices_by_model());
    assert_eq!(skus.listed("NVIDIA H100 80GB HBM3").unwrap(), "H100");
    assert!(!by_model.collectors.prometheus.bills_energy);
    assert!(with_step("energy", "{}").collectors.prometheus.bills_energy);
    assert!(!with_step("energy", r#"{ missing = "skip" }"#).collectors.prometheus.bills_energy);
}
