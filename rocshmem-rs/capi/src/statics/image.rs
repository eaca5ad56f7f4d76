//! Where the executable lies in memory.

use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::LazyLock;

use rustix::param::page_size;

/// A run of whole pages of variables.
pub struct Pages {
    pub range: Range<usize>,
    /// From here on they started as zeros, and have no file behind them.
    pub zeros: usize,
}

/// The executable's segments. Those of shared libraries are not symmetric.
pub struct Image {
    /// From the first segment's page to the last one's.
    pub span: Range<usize>,
    pub segments: Vec<Range<usize>>,
    pub variables: Vec<Pages>,
    /// A digest of the layout, which is the same wherever the executable is loaded.
    pub digest: u64,
}

pub static IMAGE: LazyLock<Image> = LazyLock::new(|| {
    /// The loader lists the executable first.
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, image: *mut c_void) -> c_int {
        // SAFETY: the loader vouches for the headers, and `image` is the variable below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            *image.cast() = Some(Image::new((*info).dlpi_addr as usize, headers));
        }
        1
    }
    let mut image: Option<Image> = None;
    // SAFETY: the callback takes this argument.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut image).cast()) };
    image.expect("a process has an executable")
});

impl Image {
    fn new(base: usize, headers: &[libc::Elf64_Phdr]) -> Self {
        let (down, up) = (|addr| addr - addr % page_size(), |addr: usize| addr.next_multiple_of(page_size()));
        let range = |header: &libc::Elf64_Phdr| {
            let start = base + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        };
        let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let relro = of_type(libc::PT_GNU_RELRO).next().map(range).unwrap_or_default();
        let writable = of_type(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_W != 0);
        let variables = writable.map(|header| {
            let Range { start, end } = range(header);
            // Once it has relocated a segment's first pages, the loader makes them read-only.
            let first = down(if relro.contains(&start) { relro.end } else { start });
            Pages { range: first..up(end), zeros: up(start + header.p_filesz as usize) }
        });
        let segments: Vec<_> = of_type(libc::PT_LOAD).map(range).collect();
        let layout: Vec<_> = of_type(libc::PT_LOAD).map(|header| (header.p_vaddr, header.p_memsz)).collect();
        Self {
            span: down(segments[0].start)..up(segments[segments.len() - 1].end),
            variables: variables.filter(|pages| !pages.range.is_empty()).collect(),
            digest: BuildHasherDefault::<DefaultHasher>::new().hash_one(layout),
            segments,
        }
    }
}
