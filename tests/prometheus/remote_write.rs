//! Series as a remote-write request, which is the only way to send a store a staleness marker.

use std::collections::BTreeMap;

use super::lab::EPOCH;

/// The NaN with which Prometheus marks a series as gone.
const STALE: u64 = 0x7ff0_0000_0000_0002;

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A protobuf field that holds a text or a message.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2][..], &varint(content.len() as u64), content].concat()
}

fn label(name: &str, value: &str) -> Vec<u8> {
    field(1, &[field(1, name.as_bytes()), field(2, value.as_bytes())].concat())
}

fn sample(minute: i64, bits: u64) -> Vec<u8> {
    let milliseconds = varint((EPOCH + minute * 60) as u64 * 1000);
    field(2, &[&[1 << 3 | 1][..], &bits.to_le_bytes(), &[2 << 3], &milliseconds].concat())
}

/// `series` have their values by minute, and are named as in `up{job="a"}`.
pub fn request(series: &BTreeMap<String, BTreeMap<i64, String>>) -> Vec<u8> {
    let mut message = Vec::new();
    for (name, samples) in series {
        let (name, labels) = name.trim_end_matches("\"}").split_once('{').unwrap();
        let mut content = label("__name__", name);
        for (name, value) in labels.split("\",").filter_map(|pair| pair.split_once("=\"")) {
            content.extend(label(name, value));
        }
        for (minute, value) in samples {
            content.extend(sample(*minute, value.parse::<f64>().unwrap().to_bits()));
        }
        content.extend(sample(samples.keys().last().unwrap() + 1, STALE));
        message.extend(field(1, &content));
    }
    // In Snappy's format, as one literal whose length takes four bytes.
    let length = (message.len() as u32 - 1).to_le_bytes();
    [&varint(message.len() as u64)[..], &[63 << 2], &length, &message].concat()
}
