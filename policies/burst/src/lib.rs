//! The `burst` policy.

use chargebook_sdk::prelude::*;

const ABOVE: &str = "it used memory above its request";
const CAPPED: &str = "it used memory above its limit, and pays up to the limit";
const WITHIN: &str = "it stayed within its request";
const NO_DEVICE: &str = "it held no GPU";
const NO_ROOM: &str = "it has no memory limit above a request";
const NO_READING: &str = "it could burst and the record has no memory_used";

const GIB_BYTES: u32 = 1 << 30;

/// Charges for GPU memory used above the request, up to the limit.
#[derive(Deserialize, JsonSchema)]
pub struct Burst {
    /// The price of one GiB for one hour, on each device.
    price: NonNegative,
    /// What becomes of usage that could burst and has no `memory_used`: `unrated` (the default)
    /// blocks the close, and `skip` charges it nothing.
    #[serde(default)]
    missing: Missing,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Missing {
    #[default]
    Unrated,
    Skip,
}

impl Policy for Burst {
    const RULES: &[Rule] = &[Rule::new("burst").of("GiB-hours")];
    const REASONS: &[&str] = &[ABOVE, CAPPED, WITHIN, NO_DEVICE, NO_ROOM, NO_READING];
    const READS: &[Field] = &[
        Field::Hours,
        Field::GpuCount,
        Field::MemoryRequest,
        Field::MemoryLimit,
        Field::MemoryUsed,
    ];
}

impl Price for Burst {
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        let Some(devices) = slice.gpu_count().filter(|count| count.is_positive()) else {
            return rules.skip("burst", NO_DEVICE);
        };
        let reserved = slice.memory_request().zip(slice.memory_limit());
        let Some((request, limit)) = reserved.filter(|(request, limit)| request < limit) else {
            return rules.skip("burst", NO_ROOM);
        };
        match (slice.memory_used(), &self.missing) {
            (None, Missing::Unrated) => rules.unrated("burst", NO_READING),
            (None, Missing::Skip) => rules.skip("burst", NO_READING),
            (Some(used), _) if used <= request => rules.skip("burst", WITHIN),
            (Some(used), _) => {
                let bytes = used.min(limit) - request;
                let gib_hours = bytes.mul_div(devices * slice.hours(), GIB_BYTES.into());
                let reason = if used > limit { CAPPED } else { ABOVE };
                rules.apply("burst", reason, gib_hours, self.price.get())
            }
        }
    }
}

export!(Price for Burst);
