//! Room for a number for each pair.

use bytemuck::Pod;
use memmap2::MmapMut;

/// From this size on, page faults are a good part of a solve unless the pages are huge.
const HUGE_PAGE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) enum Buffer<T> {
    Heap(Vec<T>),
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    /// A buffer of `count` zeros, if it fits in `memory` bytes and the system grants it.
    pub(crate) fn within(count: usize, memory: usize) -> Option<Self> {
        let bytes = count.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= memory)?;
        if bytes < HUGE_PAGE_BYTES {
            return Some(Self::Heap(vec![T::zeroed(); count]));
        }
        let map = MmapMut::map_anon(bytes).ok()?;
        // This is only a hint, so a system that refuses it is slower but still right.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Self::Mapped(map))
    }

    pub(crate) fn as_slice(&self) -> &[T] {
        match self {
            Self::Heap(entries) => entries,
            Self::Mapped(map) => bytemuck::cast_slice(map),
        }
    }

    pub(crate) fn as_mut_slice(&mut self) -> &mut [T] {
        match self {
            Self::Heap(entries) => entries,
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}
