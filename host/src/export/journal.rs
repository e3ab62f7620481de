//! The journal for an ERP: a CSV row for each side of each entry.

use std::io::{self, Write};

use chargebook_engine::ledger::Account;
use chargebook_engine::money::Money;
use chargebook_engine::report::{CodedAccount, Entries, JournalEntry};

use super::JournalForm;
use super::text::{csv_error, field};

const COLUMNS: &str = "entry_id date period status account cost_center pool debit credit currency description line_id corrects";

pub struct Journal {
    pub entries: Entries,
}

impl Journal {
    fn side(&self, entry: &JournalEntry, side: &CodedAccount, amounts: [Money; 2]) -> [String; 13] {
        let CodedAccount { account, code } = side;
        let Entries { period, date, currency, .. } = &self.entries;
        let [debit, credit] = amounts.map(|amount| currency.format(amount));
        [
            field(&entry.id),
            date.to_string(),
            period.to_string(),
            if entry.posted { "posted" } else { "draft" }.to_owned(),
            code.as_deref().map_or_else(|| field(&account.to_string()), field),
            if let Account::CostCenter(name) = account { field(name) } else { String::new() },
            if let Account::Pool(name) = account { field(name) } else { String::new() },
            debit,
            credit,
            currency.code.clone(),
            field(&entry.description),
            entry.line.clone().unwrap_or_default(),
            entry.corrects.map(|period| period.to_string()).unwrap_or_default(),
        ]
    }

    pub fn write(&self, form: JournalForm, out: &mut dyn Write) -> io::Result<()> {
        match form {
            JournalForm::Csv => self.write_csv(out),
            JournalForm::Hledger => self.write_hledger(out),
        }
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(COLUMNS.split(' ')).map_err(csv_error)?;
        for entry in &self.entries.entries {
            let debit = self.side(entry, &entry.debit, [entry.amount, Money::ZERO]);
            let credit = self.side(entry, &entry.credit, [Money::ZERO, entry.amount]);
            [debit, credit]
                .iter()
                .try_for_each(|side| writer.write_record(side))
                .map_err(csv_error)?;
        }
        writer.flush()
    }
}
