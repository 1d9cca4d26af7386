// Holds 64 MiB from a generic trait method.

mod cache {
    pub trait Fill {
        fn fill(&mut self);
    }
    pub struct Store<T>(pub Vec<Vec<T>>);
    impl<T> Fill for Store<T> {
        #[inline(never)]
        fn fill(&mut self) {
            for _ in 0..8 {
                self.0.push(Vec::with_capacity(1 << 20));
            }
        }
    }
}

fn main() {
    let mut store = cache::Store::<u64>(Vec::new());
    cache::Fill::fill(&mut store);
    println!("{:p}", store.0[7].as_ptr());
    std::mem::forget(store);
}
