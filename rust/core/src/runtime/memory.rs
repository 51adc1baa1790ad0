//! Allocations that grow with the problem. They fail with an error, where `Vec` would abort.

use crate::{Error, Result};
use bytemuck::Zeroable;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LIMIT: AtomicUsize = AtomicUsize::new(2 << 30);

/// The size in bytes of the largest working matrix that a problem may ask for.
pub fn limit() -> usize {
    LIMIT.load(Relaxed)
}

/// Returns the limit before.
pub fn replace_limit(bytes: usize) -> usize {
    LIMIT.swap(bytes, Relaxed)
}

/// Refuses a working matrix of `T` that would pass the limit.
pub fn check_matrix<T>(rows: usize, columns: usize) -> Result<()> {
    let bytes = rows as f64 * columns as f64 * size_of::<T>() as f64;
    if bytes > limit() as f64 {
        return Err(Error::OverLimit { rows, columns, bytes, limit: limit() });
    }
    Ok(())
}

pub fn zeros<T: Zeroable + Copy>(length: usize) -> Result<Vec<T>> {
    let bytes = length.saturating_mul(size_of::<T>());
    // Small blocks come faster from `malloc`, whose per-thread cache `calloc` bypasses.
    if bytes <= 1024 {
        let mut values = Vec::with_capacity(length);
        values.resize(length, T::zeroed());
        return Ok(values);
    }
    let values = bytemuck::try_zeroed_vec(length).map_err(|()| Error::OutOfMemory { bytes })?;
    ask_for_huge_pages(&values);
    Ok(values)
}

/// First touches of a large block, and random access to it, cost far less in huge pages. NumPy asks
/// for them from the same size.
fn ask_for_huge_pages<T>(_values: &Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = _values.capacity() * size_of::<T>();
        if bytes >= 2 * HUGE_PAGE {
            let start = _values.as_ptr().cast::<u8>();
            let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
            let length = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies within the block, and this advice never changes its contents.
            unsafe { libc::madvise(start.add(skipped) as *mut _, length, libc::MADV_HUGEPAGE) };
        }
    }
}

pub fn with_capacity<T>(length: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, length)?;
    ask_for_huge_pages(&values);
    Ok(values)
}

pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = more.saturating_add(values.len()).saturating_mul(size_of::<T>());
    values.try_reserve(more).map_err(|_| Error::OutOfMemory { bytes })
}

pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = with_capacity(items.len())?;
    values.extend(items);
    Ok(values)
}

pub fn repeated<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    collect(std::iter::repeat_n(value, count))
}

/// Checks that `bytes` can be had, before calling a library that aborts when they cannot.
pub fn probe(bytes: usize) -> Result<()> {
    with_capacity::<u8>(bytes).map(|block| drop(std::hint::black_box(block)))
}
