//! A statement's lines, a page at a time. The lines are kept packed for a while, so that reading all
//! pages takes about as long as reading the statement once.

use std::sync::{Mutex, PoisonError};

use chargebook_base::error::{Error, Kind, Result};
use chargebook_format::blob::{Blob, Hash};
use chargebook_sandbox::memory;
use chargebook_store::NOW;
use serde_json::value::RawValue;

use super::outdated::RunBasis;
use super::statement::GetLines;
use crate::context::Viewer;
use crate::operation::{ListPage, invalid_page, page_size};
use crate::stored::period::{StoredPeriod, find_run};
use crate::stored::view::View;

const CHUNK_LINES: usize = 1000;

struct PackedLines {
    /// Changes whenever a line does.
    version: String,
    count: usize,
    /// Each is a JSON list of `CHUNK_LINES` lines.
    chunks: Vec<Blob>,
    basis: RunBasis,
    /// As the latest request for a first page found it.
    outdated_note: Mutex<Option<String>>,
}

fn pack(viewer: &Viewer<'_>, request: &GetLines) -> Result<PackedLines> {
    let stored = StoredPeriod::open(viewer, request.period, View::of(request.corrected))?;
    let lines = stored.statement(request.cost_center.as_deref())?.lines;
    let basis = RunBasis::of(&stored);
    let pack_chunk = |first: usize| {
        memory::check()?;
        let chunk = Vec::from_iter(lines.starting_at(first).take(CHUNK_LINES));
        Ok(Blob::pack(&serde_json::to_vec(&chunk).map_err(Error::corrupt)?)?)
    };
    let firsts = (0..lines.len()).step_by(CHUNK_LINES);
    let chunks: Vec<Blob> = firsts.map(pack_chunk).collect::<Result<_>>()?;
    let hashes: Vec<u8> = chunks.iter().flat_map(|chunk| chunk.hash.0).collect();
    Ok(PackedLines {
        version: Hash::of(&hashes).short(),
        count: lines.len(),
        chunks,
        outdated_note: Mutex::new(basis.outdated_note(viewer)?),
        basis,
    })
}

/// The place of the line that a cursor points at.
fn place_of(cursor: &str, lines: &PackedLines) -> Result<usize> {
    let (place, version) = cursor.split_once('-').ok_or_else(invalid_page)?;
    let place = place.parse().map_err(|_| invalid_page())?;
    if version != lines.version {
        return Err(Kind::Conflict.because(
            "the lines have changed since the page before",
            "start at the first page again",
        ));
    }
    Ok(place)
}

pub fn line_page(viewer: &Viewer<'_>, request: &GetLines) -> Result<ListPage<Box<RawValue>>> {
    let size = usize::from(page_size(request.limit)?);
    let GetLines { period, cost_center, corrected, .. } = request;
    let tenant = viewer.unfiltered();
    let (stored, closings) = tenant.read(|db| {
        let closings = db.closings(NOW)?;
        let stored = find_run(db, &closings, *period, View::of(*corrected))?;
        Ok((stored, [closings.of(*period).count(), closings.posted_in(*period).count()]))
    })?;
    let asked = (tenant.name(), stored, closings, cost_center, corrected, viewer.limit());
    let key = format!("lines {asked:?}");
    let lines = tenant.runtime().recent.get_or_compute(key, || pack(viewer, request))?;
    let start = request.cursor.as_deref().map_or(Ok(0), |cursor| place_of(cursor, &lines))?;
    let kept_note = || lines.outdated_note.lock().unwrap_or_else(PoisonError::into_inner);
    if request.cursor.is_none() {
        let note = lines.basis.outdated_note(viewer)?;
        *kept_note() = note;
    }
    if let Some(note) = &*kept_note() {
        tenant.progress().warn(note);
    }
    let mut items: Vec<Box<RawValue>> = Vec::new();
    let skipped = start % CHUNK_LINES;
    let chunks = lines.chunks.iter().skip(start / CHUNK_LINES);
    for chunk in chunks.take(skipped.saturating_add(size).div_ceil(CHUNK_LINES)) {
        items.append(&mut serde_json::from_slice(&chunk.unpack()?).map_err(Error::corrupt)?);
    }
    let end = start.saturating_add(size);
    Ok(ListPage {
        items: items.into_iter().skip(skipped).take(size).collect(),
        next: (end < lines.count).then(|| format!("{end}-{}", lines.version)),
    })
}
