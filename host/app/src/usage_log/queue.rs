//! Puts the queued posts into the log. Those of one source and sender share a leaf and its segments.

use std::collections::BTreeMap;

use chargebook_base::error::Result;
use chargebook_base::record_ids::{IdEntry, id_hash};
use chargebook_book::Book;
use chargebook_format::facts::Usage;
use chargebook_format::log::{Event, Receipt, UsageChange, UsageLoad};
use chargebook_import::files::usage::group_key;
use chargebook_store::{Author, Db, Keep, NewSegment, QueuedPost, Segment, SegmentKind};
use jiff::tz::TimeZone;

use super::months::MonthCutter;

/// `book` is the local book, if there is one.
pub(crate) fn log_queued_posts(db: &mut Db<'_>, book: Option<&Book>) -> Result<()> {
    // The groups are kept in the order of their last posts, so that the leaves' times rise.
    let mut groups: Vec<Vec<QueuedPost>> = Vec::new();
    for post in db.take_queued_posts()? {
        let is_alike =
            |other: &QueuedPost| other.source == post.source && other.sender == post.sender;
        let found = groups.iter().position(|group| group.first().is_some_and(is_alike));
        let mut group = found.map(|place| groups.remove(place)).unwrap_or_default();
        group.push(post);
        groups.push(group);
    }
    if groups.is_empty() {
        return Ok(());
    }
    let mut cutter = MonthCutter::new(db, book)?;
    groups.iter().try_for_each(|posts| append_leaf(db, &mut cutter, posts))
}

fn append_leaf(db: &mut Db<'_>, cutter: &mut MonthCutter, posts: &[QueuedPost]) -> Result<()> {
    let Some(QueuedPost { source, sender, receipt: last, .. }) = posts.last() else {
        return Ok(());
    };
    let segments = store_segments(db, source, posts, &cutter.time_zone())?;
    let receipts = Vec::from_iter(posts.iter().map(|post| post.receipt));
    let file = Receipt::joint_file(&receipts);
    let blank = UsageChange { source: source.clone(), file: Some(file), ..UsageChange::default() };
    let parts = cutter.parts(db, &blank, &segments)?;
    let load = UsageLoad {
        source: source.clone(),
        file,
        added: receipts.iter().map(|receipt| receipt.added).sum(),
        repeated: receipts.iter().map(|receipt| receipt.repeated).sum(),
        amended: 0,
        touches: None,
        segments: segments.iter().map(|segment| segment.blob).collect(),
        posts: if receipts.len() > 1 { receipts } else { Vec::new() },
    };
    let author = Author { actor: &sender.name, identity: &sender.identity, reason: "" };
    db.append_at(last.time, author, Event::Usage(load), parts).map(drop)
}

/// Stores and indexes the posts' records. The next leaf of the log must be their load.
fn store_segments(
    db: &mut Db<'_>,
    source: &str,
    posts: &[QueuedPost],
    zone: &TimeZone,
) -> Result<Vec<Segment>> {
    let mut tables: BTreeMap<_, Usage> = BTreeMap::new();
    for post in posts {
        let records = post.records()?;
        for row in 0..records.len() {
            let span = records.span(row);
            let key = group_key(&(span.start.micros()..span.end.micros()), zone);
            tables.entry(key).or_default().push(&records.record(row));
        }
    }
    let seq = db.log_size()?;
    let first_segment = db.next_segment()?;
    let mut segments = Vec::new();
    let mut ids = Vec::new();
    for (place, records) in tables.values().enumerate() {
        ids.extend((0..records.len()).map(|row| IdEntry::new(id_hash(records.id(row)), place)));
        let segment = Segment {
            id: first_segment + place as u64,
            kind: SegmentKind::Usage,
            source: source.to_owned(),
            blob: db.put_document(records, Keep::Input)?,
            records: records.len() as u64,
            extent: records.whole_extent(),
        };
        segments.push(NewSegment { seq, segment });
    }
    db.add_segments(&segments)?;
    ids.sort_unstable();
    ids.dedup();
    db.index_ids(first_segment, ids)?;
    Ok(segments.into_iter().map(|new| new.segment).collect())
}
