//! The summary of all parts but one, for each part in turn, by merging and never by subtracting.

use super::Moments;
use crate::Result;
use crate::runtime::threads;
use std::ops::Range;
use std::sync::Arc;

/// Calls `visit` with each of `parts` and the summary of `rest` and all the other parts. `add`
/// merges a run of parts into a summary. Halving keeps only a few summaries alive at once.
pub(crate) fn each_complement(
    rest: Moments,
    parts: Range<usize>,
    add: &impl Fn(&mut Moments, Range<usize>) -> Result<()>,
    visit: &mut impl FnMut(usize, Arc<Moments>) -> Result<()>,
) -> Result<()> {
    threads::check()?;
    match parts.len() {
        0 => Ok(()),
        1 => visit(parts.start, Arc::new(rest)),
        count => {
            let middle = parts.start + count / 2;
            let mut with_later = rest.converted()?;
            let mut with_earlier = rest;
            add(&mut with_later, middle..parts.end)?;
            each_complement(with_later, parts.start..middle, add, visit)?;
            add(&mut with_earlier, parts.start..middle)?;
            each_complement(with_earlier, middle..parts.end, add, visit)
        }
    }
}
