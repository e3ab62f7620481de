//! Writes the request of an adjust step: a column for each thing that it reads.

use std::ops::Range;

use chargebook_format::rules::Term;
use chargebook_format::scaled::Amount;
use chargebook_sandbox::Fault;
use chargebook_sandbox::read::{BUCKET_LINEAGE, BUCKET_UNIT, LIST_PRICE};
use chargebook_sdk::LocalHour;
use chargebook_sdk::abi::{NO_DECIMAL, Text, Writer};
use foldhash::HashMap;

use super::buckets::{Bucket, Member};
use super::call::AdjustCall;
use crate::plan::UsageKind;

impl AdjustCall<'_> {
    /// `out` has the step's preamble.
    pub fn request(&self, mut out: Writer) -> Result<Vec<u8>, Fault> {
        self.check_range()?;
        let counts = self.input_counts();
        out.reserve(counts.main * 72 + counts.hours * 20 + counts.members * 80 + 2048);
        out.column("bucket.count", [counts.main as i32]);
        out.column("hour.count", [counts.hours as i32]);
        out.column("member.count", [counts.members as i32]);
        for read in &self.step.reads {
            self.write_column(&mut out, &read.name);
        }
        Ok(out.finish())
    }

    /// What the price and adjust steps of the window's earlier periods charged a member.
    fn earlier(&self, member: &Member) -> Amount {
        let charged = self.plan.charged_earlier(self.step, member.center);
        self.plan.program.rules.currency.exact(charged.priced)
    }

    fn check_range(&self) -> Result<(), Fault> {
        let bucket_fits =
            |bucket: &Bucket| bucket.quantity.is_in_range() && bucket.amount.is_in_range();
        let member_fits =
            |member: &Member| member.total.is_in_range() && self.earlier(member).is_in_range();
        let mut list_prices = self.buckets.list_prices.iter().flatten();
        if self.buckets.all.iter().all(bucket_fits)
            && self.buckets.members.iter().all(member_fits)
            && (!self.step.reads(LIST_PRICE) || list_prices.all(|price| price.is_in_range()))
        {
            return Ok(());
        }
        Err(Fault("would get a bucket or total past 10^15, an overflow".to_owned()))
    }

    fn write_column(&self, out: &mut Writer, name: &str) {
        let Self { plan, step, .. } = *self;
        let tree = &plan.program.tree;
        let buckets = self.buckets.all.iter();
        let members = self.buckets.members.iter();
        let hours = self.hours.iter().copied();
        // How many of some hours the step is in force in, and how many there are.
        let in_force =
            |hours: &Range<LocalHour>| [step.term.hours_of(hours), Term::default().hours_of(hours)];
        match name {
            "call.cost_center" => out.texts(name, [tree.key(self.holder)]),
            "call.span" => out.column(name, in_force(&plan.local_hours)),
            "call.window" => out.column(name, in_force(&plan.window_hours(step))),
            "call.settles" => {
                let rest_of_window = plan.local_hours.end..plan.window_hours(step).end;
                out.bytes(name, &[u8::from(step.term.hours_of(&rest_of_window) == 0)]);
            }
            "hour.time" => out.column(name, hours.map(|hour| plan.local_hour(hour).hours())),
            "hour.length" => {
                out.column(name, hours.map(|hour| plan.lengths[hour as usize].scaled()))
            }
            "bucket.hour" => {
                out.column(
                    name,
                    buckets.map(|bucket| bucket.hour().map_or(-1, |hour| hour as i32)),
                );
            }
            "bucket.member" => {
                let member =
                    |bucket: &Bucket| self.buckets.groups[bucket.group as usize].member as i32;
                out.column(name, buckets.map(member));
            }
            "bucket.sku" => self.write_texts(out, name, |kind| kind.sku),
            "bucket.class" => self.write_texts(out, name, |kind| kind.class),
            "bucket.quantity" => out.column(name, buckets.map(|bucket| bucket.quantity.scaled())),
            "bucket.amount" => out.column(name, buckets.map(|bucket| bucket.amount.scaled())),
            LIST_PRICE => {
                let cell = |price: &Option<Amount>| price.map_or(NO_DECIMAL, Amount::scaled);
                out.column(name, self.buckets.list_prices.iter().map(cell));
            }
            BUCKET_UNIT => self.write_texts(out, name, |kind| kind.unit),
            BUCKET_LINEAGE => self.write_lineages(out),
            "member.name" => out.texts(name, members.map(|member| tree.key(member.center))),
            "member.total" => out.column(name, members.map(|member| member.total.scaled())),
            "member.earlier" => {
                out.column(name, members.map(|member| self.earlier(member).scaled()))
            }
            _ => {}
        }
    }

    /// Each distinct lineage is sent once.
    fn write_lineages(&self, out: &mut Writer) {
        let Self { plan, hours, .. } = *self;
        let mut sent: HashMap<String, Text> = HashMap::default();
        let mut by_era: HashMap<(u32, u32), Text> = HashMap::default();
        let mut column = Vec::with_capacity(self.buckets.all.len());
        for bucket in &self.buckets.all {
            let center = self.kind(bucket).center;
            let hour = hours[bucket.hour().unwrap_or(hours.len() - 1)];
            let text = by_era.entry((center, plan.eras[hour as usize])).or_insert_with(|| {
                let lineage = plan.program.tree.lineage_text(center, plan.local_hour(hour));
                *sent.entry(lineage).or_insert_with_key(|lineage| out.text(lineage))
            });
            column.push(*text);
        }
        out.column(BUCKET_LINEAGE, column);
    }

    /// `number` gives the number of a kind's text. Each distinct text is sent once.
    fn write_texts(&self, out: &mut Writer, name: &str, number: impl Fn(&UsageKind) -> u32) {
        let mut sent: HashMap<u32, Text> = HashMap::default();
        let mut by_group = vec![Text::NONE; self.buckets.groups.len()];
        for bucket in &self.buckets.all {
            let text = &mut by_group[bucket.group as usize];
            if *text == Text::NONE {
                let number = number(self.kind(bucket));
                *text = *sent.entry(number).or_insert_with(|| out.text(self.kinds.text(number)));
            }
        }
        out.column(name, self.buckets.all.iter().map(|bucket| by_group[bucket.group as usize]));
    }
}
