//! FOCUS 1.2, the FinOps Open Cost and Usage Specification, as CSV.

use std::io::{self, Write};

use chargebook_app::audit::export::Focus;
use chargebook_format::calendar::{Instant, Period, Span};
use chargebook_format::money::Money;
use chargebook_format::party::Party;
use chargebook_report::{ChargeKind, ChargeRow, Commitment, Figure, Status, Subject};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

use super::text::{csv_error, field, slug, tidy};

struct Row<'a> {
    focus: &'a Focus,
    charge: &'a ChargeRow,
    on: &'a Subject,
}

enum Cell {
    Null,
    Text(String),
    Number(Decimal),
    Amount(Money),
    Figure(Figure),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Decimal> for Cell {
    fn from(number: Decimal) -> Self {
        Self::Number(number)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

type Column = (&'static str, fn(&Row<'_>) -> Cell);

#[rustfmt::skip]
const COLUMNS: [Column; 65] = [
    ("AvailabilityZone", |_| Cell::Null),
    ("BilledCost", |row| Cell::Amount(row.charge.billed)),
    ("BillingAccountId", |row| format!("tenant:{}", row.focus.tenant).into()),
    ("BillingAccountName", |row| row.tenant()),
    ("BillingAccountType", |_| "Tenant".into()),
    ("BillingCurrency", |row| row.focus.currency.code.as_str().into()),
    ("BillingPeriodEnd", |row| row.time(None, |span| span.end)),
    ("BillingPeriodStart", |row| row.time(None, |span| span.start)),
    ("CapacityReservationId", |_| Cell::Null),
    ("CapacityReservationStatus", |_| Cell::Null),
    ("ChargeCategory", |row| row.category().into()),
    ("ChargeClass", |row| row.charge.corrects.map(|_| "Correction").into()),
    ("ChargeDescription", |row| row.description().into()),
    ("ChargeFrequency", |row| row.frequency().into()),
    ("ChargePeriodEnd", |row| row.time(row.charge.corrects, |span| span.end)),
    ("ChargePeriodStart", |row| row.time(row.charge.corrects, |span| span.start)),
    ("CommitmentDiscountCategory", |row| row.terms().map(|terms| if terms.is_spend { "Spend" } else { "Usage" }).into()),
    ("CommitmentDiscountId", |row| row.terms().map(|terms| format!("commitment:{}", fold(&terms.step))).into()),
    ("CommitmentDiscountName", |row| row.terms().map(|terms| terms.step.as_str()).into()),
    ("CommitmentDiscountQuantity", |row| row.charge.committed.into()),
    ("CommitmentDiscountStatus", |row| row.commitment_status().into()),
    ("CommitmentDiscountType", |row| row.terms().map(|terms| if terms.is_spend { "Committed Spend" } else { "Committed Use" }).into()),
    ("CommitmentDiscountUnit", |row| row.charge.committed.and(row.terms()).map(|terms| unit(&terms.unit)).into()),
    ("ConsumedQuantity", |row| row.consumed().into()),
    ("ConsumedUnit", |row| row.consumed().map(|_| unit(&row.on.unit)).into()),
    ("ContractedCost", |row| row.charge.costs.contracted.into()),
    ("ContractedUnitPrice", |row| row.charge.prices.map(|prices| prices.contracted).into()),
    ("EffectiveCost", |row| Cell::Amount(row.charge.effective)),
    ("InvoiceId", |row| row.invoice().into()),
    ("InvoiceIssuerName", |row| row.tenant()),
    ("ListCost", |row| row.charge.costs.list.into()),
    ("ListUnitPrice", |row| row.charge.prices.map(|prices| prices.list).into()),
    ("PricingCategory", |row| row.pricing().into()),
    ("PricingCurrency", |row| row.focus.currency.code.as_str().into()),
    ("PricingCurrencyContractedUnitPrice", |row| row.charge.prices.map(|prices| prices.contracted).into()),
    ("PricingCurrencyEffectiveCost", |row| Cell::Amount(row.charge.effective)),
    ("PricingCurrencyListUnitPrice", |row| row.charge.prices.map(|prices| prices.list).into()),
    ("PricingQuantity", |row| row.charge.quantity.into()),
    ("PricingUnit", |row| row.charge.quantity.map(|_| unit(&row.on.unit)).into()),
    ("ProviderName", |row| row.tenant()),
    ("PublisherName", |row| row.tenant()),
    ("RegionId", |_| Cell::Null),
    ("RegionName", |_| Cell::Null),
    ("ResourceId", |_| Cell::Null),
    ("ResourceName", |_| Cell::Null),
    ("ResourceType", |_| Cell::Null),
    ("ServiceCategory", |row| row.service().into()),
    ("ServiceName", |row| row.service_name().into()),
    ("ServiceSubcategory", |row| format!("Other ({})", row.service()).into()),
    ("SkuId", |row| row.sku().into()),
    ("SkuMeter", |row| row.sku().map(|_| unit(&row.on.unit)).into()),
    ("SkuPriceDetails", |_| Cell::Null),
    ("SkuPriceId", |row| row.price_id().into()),
    ("SubAccountId", |row| row.on.cost_center.as_str().into()),
    ("SubAccountName", |row| row.on.cost_center.as_str().into()),
    ("SubAccountType", |row| if row.is_customers() { "Customer" } else { "Cost Center" }.into()),
    ("Tags", |row| row.tags().into()),
    ("x_LineIds", |row| row.charge.lines.iter().map(String::as_str).collect::<Vec<_>>().join(" ").into()),
    ("x_Status", |row| row.focus.status.words().into()),
    ("x_Step", |row| row.on.step.as_str().into()),
    ("x_CostDescription", |row| row.cost_description().into()),
    ("x_Restatement", |row| row.charge.restated_by.map(|leaf| leaf.to_string()).into()),
    ("x_Reason", |row| row.reason().into()),
    ("x_InvoiceCurrency", |row| row.charge.invoice.as_ref().map(|share| share.currency.as_str()).into()),
    ("x_InvoiceAmount", |row| row.charge.invoice.as_ref().and_then(|share| share.amount).map_or(Cell::Null, Cell::Figure)),
];

/// A unit in the specification's form: `GPU-hours` as `GPU-Hours`, and `GB/s` as `GB per s`.
fn unit(typed: &str) -> String {
    let time = |word: &str| {
        let times = ["Years", "Months", "Days", "Hours", "Minutes", "Seconds"];
        let word = word.trim().to_ascii_lowercase();
        times.into_iter().find(|time| {
            time.to_ascii_lowercase().trim_end_matches('s') == word.trim_end_matches('s')
        })
    };
    let (counted, time) = match typed.rsplit_once('-').map(|(head, last)| (head, time(last))) {
        Some((head, Some(time))) => (head, format!("-{time}")),
        _ => (time(typed).unwrap_or(typed), String::new()),
    };
    let counted = counted.replace('/', " per ");
    let words = counted.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = words.collect::<Vec<_>>().join(" ");
    format!("{}{time}", if words.is_empty() { "Units" } else { &words })
}

impl Row<'_> {
    fn tenant(&self) -> Cell {
        self.focus.tenant.as_str().into()
    }

    fn time(&self, period: Option<Period>, edge: fn(&Span) -> Instant) -> Cell {
        self.focus
            .spans
            .get(&period.unwrap_or(self.focus.period))
            .map(edge)
            .map(|instant| instant.to_string())
            .into()
    }

    fn terms(&self) -> Option<&Commitment> {
        self.on.commitment.as_ref()
    }

    fn category(&self) -> &'static str {
        use ChargeKind::*;
        match self.on.kind {
            // The validator wants no effective cost on any purchase, so a fee is usage.
            OnDemand | Spot | Covered | Unused | Fee => "Usage",
            Purchase => "Purchase",
            Remainder if self.charge.billed < Money::ZERO => "Credit",
            Draw => "Credit",
            Tax => "Tax",
            Remainder | Share | Entry | Moved | Markup => "Adjustment",
        }
    }

    fn frequency(&self) -> &'static str {
        match self.on.kind {
            ChargeKind::Purchase | ChargeKind::Fee | ChargeKind::Share => "Recurring",
            ChargeKind::Entry | ChargeKind::Moved => "One-Time",
            _ => "Usage-Based",
        }
    }

    fn pricing(&self) -> Option<&'static str> {
        use ChargeKind::*;
        match self.on.kind {
            OnDemand | Purchase | Fee => Some("Standard"),
            Spot => Some("Dynamic"),
            Covered | Unused => Some("Committed"),
            Remainder | Share | Entry | Moved | Draw | Markup | Tax => None,
        }
    }

    fn commitment_status(&self) -> Option<&'static str> {
        match self.on.kind {
            ChargeKind::Covered => Some("Used"),
            ChargeKind::Unused => Some("Unused"),
            _ => None,
        }
    }

    fn consumed(&self) -> Option<Decimal> {
        use ChargeKind::*;
        self.charge.quantity.filter(|_| matches!(self.on.kind, OnDemand | Spot | Covered | Fee))
    }

    fn description(&self) -> String {
        let Subject { step, rule, sku, .. } = self.on;
        let what = match self.on.kind {
            ChargeKind::OnDemand if !rule.is_empty() => format!("{sku} {rule}"),
            ChargeKind::OnDemand => format!("{sku} on demand"),
            ChargeKind::Spot => format!("{sku} {rule} on spot capacity").replacen("  ", " ", 1),
            ChargeKind::Purchase => format!("Commitment {step}"),
            ChargeKind::Covered => format!("{sku} covered by commitment {step}"),
            ChargeKind::Unused => format!("Unused commitment {step}"),
            ChargeKind::Remainder if rule.is_empty() => {
                format!("Other charges, credits and rounding on {sku}")
            }
            ChargeKind::Fee | ChargeKind::Remainder | ChargeKind::Share => format!("{step} {rule}"),
            ChargeKind::Entry if rule.is_empty() => "Manual entry".to_owned(),
            ChargeKind::Entry => format!("Manual entry: {rule}"),
            ChargeKind::Moved => "Adjustment for a move between parents".to_owned(),
            ChargeKind::Draw => format!("Credit: {rule}"),
            ChargeKind::Markup => "Markup".to_owned(),
            ChargeKind::Tax => "Tax".to_owned(),
        };
        match self.charge.corrects {
            Some(period) => format!("Correction of {period}: {what}"),
            None => what,
        }
    }

    /// A charge that is on no invoice goes by its cost center's statement. A draft has neither.
    fn invoice(&self) -> Option<String> {
        let Focus { tenant, period, status, .. } = self.focus;
        if let Some(share) = &self.charge.invoice {
            return Some(share.number.clone()).filter(|number| !number.is_empty());
        }
        (*status != Status::Draft)
            .then(|| format!("{tenant}-{period}-{}", slug(&self.on.cost_center)))
    }

    /// Whether the row belongs to a customer as a whole, and not to a cost center.
    fn is_customers(&self) -> bool {
        matches!(self.on.kind, ChargeKind::Markup | ChargeKind::Tax)
    }

    fn reason(&self) -> Option<&str> {
        self.focus.charges.reasons.get(&self.charge.restated_by?).map(String::as_str)
    }

    /// A correction is for another period's costs.
    fn cost_description(&self) -> Option<&str> {
        let description = self.focus.charges.descriptions.get(&*fold(&self.on.pool))?;
        self.charge.corrects.is_none().then_some(description.as_str())
    }

    fn service_name(&self) -> &str {
        match (Party::of_pool_field(&self.on.pool).pool(), self.on.kind) {
            (Some(pool), _) => pool,
            (None, ChargeKind::Markup) => "Markup",
            (None, ChargeKind::Tax) => "Tax",
            (None, ChargeKind::Moved) => "Moves",
            (None, _) => "Manual entries",
        }
    }

    fn service(&self) -> &'static str {
        if self.focus.charges.gpu_pools.contains(&self.on.pool) { "Compute" } else { "Other" }
    }

    /// What is bought with no SKU goes by its step's name.
    fn sku(&self) -> Option<&str> {
        let Subject { sku, step, .. } = self.on;
        if sku.is_empty() { self.pricing().map(|_| step.as_str()) } else { Some(sku) }
    }

    fn price_id(&self) -> Option<String> {
        let parts = [&self.on.step, &self.on.rule, self.sku()?, self.pricing()?];
        Some(
            fold(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(":"))
                .into_owned(),
        )
    }

    fn tags(&self) -> String {
        let dimensions = self.on.dimensions.iter();
        let owner = if self.is_customers() { "customer" } else { "cost_center" };
        let tags = dimensions.chain([(owner, self.on.cost_center.as_str())]);
        tags.map(|(name, value)| (tidy(name), tidy(value)))
            .collect::<serde_json::Value>()
            .to_string()
    }
}

/// Numbers always have a point, since readers guess a column's type from its text.
fn show(focus: &Focus, cell: Cell) -> String {
    match cell {
        Cell::Null => String::new(),
        Cell::Text(text) => field(&text),
        Cell::Number(number) => format!("{number:.1}"),
        Cell::Figure(figure) => figure.padded(1).to_string(),
        Cell::Amount(amount) if focus.currency.digits == 0 => focus.currency.format(amount) + ".0",
        Cell::Amount(amount) => focus.currency.format(amount),
    }
}

pub fn write_focus(focus: &Focus, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS.map(|(name, _)| name)).map_err(csv_error)?;
    for charge in &focus.charges.rows {
        let row = Row { focus, charge, on: &charge.subject };
        writer.write_record(COLUMNS.map(|(_, cell)| show(focus, cell(&row)))).map_err(csv_error)?;
    }
    writer.flush()
}

#[cfg(test)]
mod tests {
    use super::unit;

    #[test]
    fn units_take_the_form_of_the_specification() {
        let units =
            ["GPU-hours", "TB-month", "kWh", "GB/s", "api_calls", "hour", "1000 tokens", ""];
        let wanted = [
            "GPU-Hours",
            "TB-Months",
            "kWh",
            "GB per s",
            "api calls",
            "Hours",
            "1000 tokens",
            "Units",
        ];
        assert_eq!(units.map(unit), wanted);
    }
}
