// A global allocator that heapsift can profile, though it never calls malloc.
// `Reporting` wraps any allocator; `Bump` stands in for yours.

use std::alloc::{GlobalAlloc, Layout};
use std::os::raw::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static RECORD_ALLOC: AtomicUsize = AtomicUsize::new(0);
static RECORD_FREE: AtomicUsize = AtomicUsize::new(0);

extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> usize;
}

// Call it first in main. Without heapsift, both stay 0.
fn find_heapsift() {
    let find = |name: &[u8]| unsafe { dlsym(std::ptr::null_mut(), name.as_ptr().cast()) };
    RECORD_FREE.store(find(b"heapsift_record_free\0"), Relaxed);
    RECORD_ALLOC.store(find(b"heapsift_record_alloc\0"), Relaxed);
}

struct Reporting<A>(A);

unsafe impl<A: GlobalAlloc> GlobalAlloc for Reporting<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = self.0.alloc(layout);
        let record: Option<extern "C" fn(*mut u8, usize)> =
            std::mem::transmute(RECORD_ALLOC.load(Relaxed));
        if let Some(record) = record {
            record(block, layout.size());
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let record: Option<extern "C" fn(*mut u8)> = std::mem::transmute(RECORD_FREE.load(Relaxed));
        if let Some(record) = record {
            record(block);
        }
        self.0.dealloc(block, layout);
    }
}

struct Bump(AtomicUsize);

const ROOM: usize = 256 << 20;
static mut SPACE: [u8; ROOM] = [0; ROOM];

unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let length = layout.size() + layout.align();
        let offset = self.0.fetch_add(length, Relaxed);
        if offset + length > ROOM {
            return std::ptr::null_mut();
        }
        let start = std::ptr::addr_of_mut!(SPACE).cast::<u8>().add(offset);
        start.add(start.align_offset(layout.align()))
    }

    unsafe fn dealloc(&self, _block: *mut u8, _layout: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Reporting<Bump> = Reporting(Bump(AtomicUsize::new(0)));

#[inline(never)]
fn load_index() -> Vec<u8> {
    vec![1; 48 << 20]
}

#[inline(never)]
fn checksum() -> usize {
    let scratch = vec![2u8; 16 << 20];
    println!("scratch at {:p}", scratch.as_ptr());
    scratch.len()
}

fn main() {
    find_heapsift();
    let index = load_index().leak();
    println!("index at {:p}, checksum {}", index.as_ptr(), checksum());
}
