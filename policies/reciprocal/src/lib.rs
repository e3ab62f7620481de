//! The `reciprocal` policy.

mod exact;

use std::collections::BTreeMap;

use chargebook_sdk::prelude::*;
use num_bigint::BigInt;

const FINAL: &str = "its part of the pool, directly and through the other pools";
const PASSES_ON: &str = "it is one of the pools, and passes its part on";
const UNSERVED: &str = "nothing of this pool reaches it";
const NO_DRIVER: &str = "the driver of this pool, or of one that it serves, has no positive value";
const CLOSED_LOOP: &str = "some of the pools serve only each other";

/// Solving takes time by the fifth power of this, since the numbers grow with the system.
const MAX_POOLS: usize = 32;

/// Shares the cost of pools that serve each other among those who finally use them.
///
/// Give each of the pools a step of its own, with the same `pools`.
#[derive(Deserialize, JsonSchema)]
pub struct Reciprocal {
    /// The pools, this step's among them. Each is shared by the driver of its own name, whose rows
    /// name cost centers and `pool:NAME`.
    pools: Vec<Name>,
}

/// A pool that some of the step's money passes through.
struct Service<'a> {
    pool: &'a Name,
    /// Whom it serves, and how much, in whole numbers.
    served: Vec<(&'a Name, BigInt)>,
}

impl Policy for Reciprocal {
    const RULES: &[Rule] = &[Rule::new("reciprocal").of("weight")];
    const REASONS: &[&str] = &[FINAL, PASSES_ON, UNSERVED, NO_DRIVER, CLOSED_LOOP];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        if !(1..=MAX_POOLS).contains(&self.pools.len()) {
            return Err(Error::new(format!("list from 1 to {MAX_POOLS} pools")).at("pools"));
        }
        for (index, pool) in self.pools.iter().enumerate() {
            let refuse = |cause: String| Err(Error::new(cause).at(format!("pools[{index}]")));
            if let Some(bare) = pool.as_str().strip_prefix("pool:") {
                return refuse(format!("only pools are listed here; write `{bare}`"));
            }
            if self.pools[..index].contains(pool) {
                return refuse(format!("`{pool}` is listed twice; remove one"));
            }
            setup.read_driver(pool.as_str());
        }
        Ok(())
    }
}

impl Reciprocal {
    /// The pool that a target is, if it is one of `pools`.
    fn listed(&self, target: &Name) -> Option<&Name> {
        let name = target.as_str().strip_prefix("pool:")?;
        self.pools.iter().find(|pool| pool.as_str() == name)
    }

    /// The step's pool and then all that it reaches. A fault in any other is not this step's.
    fn services<'a>(&'a self, allocation: &Allocation<'a>) -> Vec<Service<'a>> {
        let mut reached = vec![allocation.pool()];
        let mut services = Vec::new();
        while let Some(pool) = reached.get(services.len()).copied() {
            let rows = allocation.driver(pool.as_str()).iter().filter(|row| row.1.is_positive());
            let (targets, mut values): (Vec<&Name>, Vec<BigInt>) =
                rows.map(|(target, value)| (target, BigInt::from(value.scaled()))).unzip();
            exact::reduce(&mut values);
            for next in targets.iter().filter_map(|target| self.listed(target)) {
                if !reached.contains(&next) {
                    reached.push(next);
                }
            }
            services.push(Service { pool, served: targets.into_iter().zip(values).collect() });
        }
        services
    }

    /// The weight of each final consumer, or why there is none.
    ///
    /// The unknowns are what each pool charges for one unit of its driver. All that a pool charges
    /// equals its own cost plus what the pools charge it, and only the step's pool has a cost.
    fn weights<'a>(
        &self,
        services: &[Service<'a>],
    ) -> Result<BTreeMap<&'a Name, Decimal>, &'static str> {
        if services.iter().any(|service| service.served.is_empty()) {
            return Err(NO_DRIVER);
        }
        let mut matrix = vec![vec![BigInt::ZERO; services.len()]; services.len()];
        for (giver, service) in services.iter().enumerate() {
            for (target, value) in &service.served {
                matrix[giver][giver] += value;
                let pool = self.listed(target);
                if let Some(taker) = services.iter().position(|other| Some(other.pool) == pool) {
                    matrix[taker][giver] -= value;
                }
            }
        }
        let rates = exact::solve(matrix).ok_or(CLOSED_LOOP)?;
        let mut parts: BTreeMap<&Name, BigInt> = BTreeMap::new();
        for (service, rate) in services.iter().zip(&rates) {
            for (target, value) in service.served.iter().filter(|row| self.listed(row.0).is_none())
            {
                *parts.entry(target).or_default() += rate * value;
            }
        }
        let (targets, parts): (Vec<&Name>, Vec<BigInt>) = parts.into_iter().unzip();
        Ok(targets.into_iter().zip(exact::weights(parts)).collect())
    }
}

impl Allocate for Reciprocal {
    fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()> {
        let pool = allocation.pool();
        if !self.pools.contains(pool) {
            return Err(Error::new(format!("`pools` lacks the step's own pool; add `{pool}`")));
        }
        let weights = self.weights(&self.services(allocation));
        for target in allocation.targets() {
            let mut rules = answers.on(target);
            match weights.as_ref().map(|weights| weights.get(target.name())) {
                _ if self.listed(target.name()).is_some() && weights.is_ok() => {
                    rules.skip("reciprocal", PASSES_ON)?;
                }
                Ok(Some(weight)) => rules.weigh("reciprocal", FINAL, *weight)?,
                Ok(None) => rules.skip("reciprocal", UNSERVED)?,
                Err(reason) => rules.unrated("reciprocal", reason)?,
            }
        }
        Ok(())
    }
}

export!(Allocate for Reciprocal);
