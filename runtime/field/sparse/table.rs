//! Maps the number of a block to its address. It has three levels, so that its size follows the active blocks.

use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The entries of a page or a directory.
const FAN: usize = 256;

type Page = [AtomicPtr<u8>; FAN];
type Directory = [OnceLock<Box<Page>>; FAN];

pub(super) struct Table(Box<[OnceLock<Box<Directory>>]>);

impl Table {
    pub fn new(blocks: usize) -> Self {
        Table((0..blocks.div_ceil(FAN * FAN)).map(|_| OnceLock::new()).collect())
    }

    #[inline(always)]
    fn page(&self, block: u32) -> Option<&Page> {
        self.0[block as usize / (FAN * FAN)].get()?[block as usize / FAN % FAN].get().map(|page| &**page)
    }

    /// The address of a block, and that of the one after it if that is found at no cost.
    #[inline(always)]
    pub fn get(&self, block: u32) -> [Option<NonNull<u8>>; 2] {
        let Some(page) = self.page(block) else { return [None; 2] };
        let entry = |block: u32| NonNull::new(page[block as usize % FAN].load(Ordering::Acquire));
        [entry(block), entry(block + 1)]
    }

    /// Gives the address that the block had.
    pub fn replace(&self, block: u32, address: Option<NonNull<u8>>) -> Option<NonNull<u8>> {
        let directory =
            self.0[block as usize / (FAN * FAN)].get_or_init(|| Box::new([const { OnceLock::new() }; FAN]));
        let page = directory[block as usize / FAN % FAN]
            .get_or_init(|| Box::new([const { AtomicPtr::new(ptr::null_mut()) }; FAN]));
        NonNull::new(
            page[block as usize % FAN]
                .swap(address.map_or(ptr::null_mut(), NonNull::as_ptr), Ordering::AcqRel),
        )
    }

    pub fn bytes(&self) -> usize {
        let pages = |directory: &Directory| directory.iter().filter_map(OnceLock::get).count();
        let directories = self.0.iter().filter_map(OnceLock::get);
        size_of_val(&*self.0)
            + directories
                .map(|known| size_of::<Directory>() + pages(known) * size_of::<Page>())
                .sum::<usize>()
    }

    /// The bytes below the first level of a table that has just these blocks, which are sorted.
    pub fn bytes_for(blocks: &[u32]) -> usize {
        let count = |span: usize| blocks.chunk_by(|&a, &b| a as usize / span == b as usize / span).count();
        count(FAN) * size_of::<Page>() + count(FAN * FAN) * size_of::<Directory>()
    }

    /// The bytes of the first level.
    pub fn root_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
