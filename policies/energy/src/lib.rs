//! The `energy` policy.

use chargebook_sdk::prelude::*;

const AT_GPU: &str = "measured at the GPU, times that overhead";
const AT_SERVER: &str = "measured at the server, times that overhead";
const AT_FACILITY: &str = "measured at the facility, so with no overhead";
const NO_READING: &str = "the record has no energy_kwh";

/// No building is this wasteful and no grid this dirty: a larger number is in the wrong unit.
const MAX_OVERHEAD: u8 = 10;
const MAX_KG_PER_KWH: u8 = 10;

/// Charges for the energy that a workload used, and for its carbon.
#[derive(Deserialize, JsonSchema)]
pub struct Energy {
    /// The price of a kWh.
    price: NonNegative,
    /// What a reading is multiplied by, to cover what its meter does not see.
    #[serde(default)]
    overhead: Overhead,
    /// With `carbon_price`: the kilograms of CO2e emitted for each kWh, overhead included.
    kg_per_kwh: Option<NonNegative>,
    /// With `kg_per_kwh`: the price of a tonne of CO2e.
    carbon_price: Option<NonNegative>,
    /// What becomes of usage with no reading: `unrated` (the default) blocks the close, and
    /// `skip` charges it nothing.
    #[serde(default)]
    missing: Missing,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Overhead {
    /// For a reading taken at the card: 1.4 adds 40% for the server and the building. The default
    /// is 1.
    gpu: Option<Decimal>,
    /// For a reading taken at the server's supply, usually the building's PUE. The default is 1.
    server: Option<Decimal>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Missing {
    #[default]
    Unrated,
    Skip,
}

impl Policy for Energy {
    const RULES: &[Rule] = &[Rule::new("energy").of("kWh")];
    const REASONS: &[&str] = &[AT_GPU, AT_SERVER, AT_FACILITY, NO_READING];
    const READS: &[Field] = &[Field::EnergyKwh, Field::EnergyBoundary];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        let plausible = Decimal::ONE..=Decimal::from(MAX_OVERHEAD);
        for (key, overhead) in [("gpu", self.overhead.gpu), ("server", self.overhead.server)] {
            if let Some(overhead) = overhead.filter(|overhead| !plausible.contains(overhead)) {
                let cause = format!(
                    "{overhead} is not from 1 to {MAX_OVERHEAD}; it multiplies the reading, so \
                     to add 40% write 1.4"
                );
                return Err(Error::new(cause).at(format!("overhead.{key}")));
            }
        }
        match (self.kg_per_kwh.map(NonNegative::get), self.carbon_price) {
            (Some(kg), _) if kg > Decimal::from(MAX_KG_PER_KWH) => {
                let meant = kg / Decimal::from(1000);
                let cause = format!("{kg} kg is more than any grid emits; for grams write {meant}");
                Err(Error::new(cause).at("kg_per_kwh"))
            }
            (Some(_), None) => {
                let cause = "carbon has no price; add `carbon_price`, which may be 0";
                Err(Error::new(cause).at("kg_per_kwh"))
            }
            (None, Some(_)) => {
                let cause = "there is no carbon to price; add `kg_per_kwh`";
                Err(Error::new(cause).at("carbon_price"))
            }
            (Some(_), Some(_)) => {
                setup.rule(Rule::new("carbon").of("kgCO2e"));
                Ok(())
            }
            (None, None) => Ok(()),
        }
    }
}

impl Price for Energy {
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        let Some(reading) = slice.energy_kwh() else {
            // Calling the carbon unrated too would report one missing reading twice.
            if matches!(self.missing, Missing::Unrated) {
                rules.unrated("energy", NO_READING)?;
            }
            return rules.skip_rest(NO_READING);
        };
        let (overhead, reason) = match slice.energy_boundary() {
            Some(Boundary::Facility) => (None, AT_FACILITY),
            Some(Boundary::Server) => (self.overhead.server, AT_SERVER),
            _ => (self.overhead.gpu, AT_GPU),
        };
        let kwh = reading * overhead.unwrap_or(Decimal::ONE);
        rules.apply("energy", reason, kwh, self.price.get())?;
        if let Some((kg_per_kwh, per_tonne)) = self.kg_per_kwh.zip(self.carbon_price) {
            let per_kg = per_tonne.get() / Decimal::from(1000);
            rules.apply("carbon", reason, kwh * kg_per_kwh.get(), per_kg)?;
        }
        Ok(())
    }
}

export!(Price for Energy);
