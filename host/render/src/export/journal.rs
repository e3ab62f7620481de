//! The journal for an ERP: a CSV row for each side of each entry.

use std::io::{self, Write};

use chargebook_app::audit::erp_journal::{ErpJournal, JournalForm};
use chargebook_format::ledger::Account;
use chargebook_format::money::Money;
use chargebook_report::{CodedAccount, Entries, JournalEntry};

use super::hledger::write_hledger;
use super::text::{csv_error, field};

const COLUMNS: &str = "entry_id date period status account cost_center pool debit credit currency description line_id corrects";

fn side(
    journal: &Entries,
    entry: &JournalEntry,
    side: &CodedAccount,
    debit: Money,
    credit: Money,
) -> [String; 13] {
    let CodedAccount { account, code } = side;
    let Entries { period, date, currency, .. } = journal;
    [
        field(&entry.id),
        date.to_string(),
        period.to_string(),
        if entry.posted { "posted" } else { "draft" }.to_owned(),
        code.as_deref().map_or_else(|| field(&account.to_string()), field),
        if let Account::CostCenter(name) = account { field(name) } else { String::new() },
        if let Account::Pool(name) = account { field(name) } else { String::new() },
        currency.format(debit),
        currency.format(credit),
        currency.code.clone(),
        field(&entry.description),
        entry.line.clone().unwrap_or_default(),
        entry.corrects.map(|period| period.to_string()).unwrap_or_default(),
    ]
}

pub fn write_journal(journal: &ErpJournal, out: &mut dyn Write) -> io::Result<()> {
    match journal.form {
        JournalForm::Csv => write_csv(&journal.entries, out),
        JournalForm::Hledger => write_hledger(&journal.entries, out),
    }
}

fn write_csv(journal: &Entries, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS.split(' ')).map_err(csv_error)?;
    for entry in &journal.entries {
        let debit = side(journal, entry, &entry.debit, entry.amount, Money::ZERO);
        let credit = side(journal, entry, &entry.credit, Money::ZERO, entry.amount);
        writer.write_record(debit).map_err(csv_error)?;
        writer.write_record(credit).map_err(csv_error)?;
    }
    writer.flush()
}
