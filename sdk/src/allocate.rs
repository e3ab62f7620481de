//! The allocate stage: weights by which the engine shares out what is left in a pool.

use crate::abi::{Subject, Text};
use crate::answers::sealed::Place;
use crate::request::{Request, declared};
use crate::{Answers, Context, Driver, Input, Name, Policy, Result};

/// What the SDK asks the engine for, on behalf of every allocate policy.
pub(crate) const COLUMNS: [&str; 3] = ["call.pool", "target.name", "target.lineage"];

/// A policy that shares out a pool. It gives weights and never amounts, so whatever it does, the
/// shares add up to the pool.
///
/// ```
/// use chargebook_sdk::prelude::*;
///
/// /// Shares a pool evenly among the teams that used a GPU.
/// #[derive(Deserialize, JsonSchema)]
/// struct Even {}
///
/// impl Policy for Even {
///     const RULES: &[Rule] = &[Rule::new("even").of("shares")];
///     const REASONS: &[&str] = &["used GPUs", "used none"];
///     const READS: &[Field] = &[Field::Driver("gpu_hours")];
/// }
///
/// impl Allocate for Even {
///     fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()> {
///         let hours = allocation.driver("gpu_hours");
///         for target in allocation.targets() {
///             match hours.get(target.name()) {
///                 Some(_) => answers.on(target).weigh("even", "used GPUs", Decimal::ONE)?,
///                 None => answers.on(target).skip("even", "used none")?,
///             }
///         }
///         Ok(())
///     }
/// }
///
/// export!(Allocate for Even);
/// ```
pub trait Allocate: Policy {
    /// Answers every rule on each target. A target's weight is the sum of what its rules give it,
    /// and none of those may be negative.
    fn allocate(&self, allocation: &Allocation, answers: &mut Answers) -> Result<()>;
}

/// Who can be given a share.
pub struct Allocation<'a> {
    request: &'a Request<'a>,
    targets: Vec<Target<'a>>,
}

impl<'a> Allocation<'a> {
    /// The pool that is being shared.
    pub fn pool(&self) -> &'a Name {
        self.request.name(declared(self.request.column("call.pool"), 0, "Pool"))
    }

    /// The open cost centers, and the pools that the policy's drivers or parameters name, in the
    /// order of their names. When the step has `for`, only that subtree.
    pub fn targets(&self) -> &[Target<'a>] {
        &self.targets
    }

    /// Short for [`Context::driver`].
    #[track_caller]
    pub fn driver(&self, name: &str) -> Driver<'a> {
        self.context().driver(name)
    }

    /// Tables, drivers, costs and capacity.
    pub fn context(&self) -> Context<'a> {
        Context(self.request)
    }
}

/// A cost center or a pool.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    row: usize,
    name: &'a Name,
    lineage: &'a str,
}

impl<'a> Target<'a> {
    /// The cost center's name, or `pool:NAME`.
    pub fn name(&self) -> &'a Name {
        self.name
    }

    /// The pool's name, if it is one.
    pub fn pool(&self) -> Option<&'a str> {
        self.name.as_str().strip_prefix("pool:")
    }

    /// Its own name and then each ancestor's, nearest first, at the period's end.
    pub fn lineage(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.lineage.split('\n')
    }
}

impl Input for Target<'_> {}
impl Place for Target<'_> {
    fn place(&self) -> (Subject, usize) {
        (Subject::Target, self.row)
    }
}

pub(crate) fn run<P: Allocate>(
    policy: &P,
    request: &Request<'_>,
    answers: &mut Answers,
) -> Result<()> {
    let names = request.column::<Text>("target.name").iter().map(|name| request.name(name));
    let rows = names.zip(request.message.texts("target.lineage")).enumerate();
    let targets = rows.map(|(row, (name, lineage))| Target { row, name, lineage }).collect();
    policy.allocate(&Allocation { request, targets }, answers)
}
