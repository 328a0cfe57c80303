//! Prints the address of a method, as the ELF file counts.
mod shop {
    pub struct Shelf(pub usize);

    impl Shelf {
        #[inline(never)]
        pub fn fill(&self) -> usize {
            self.0 + 1
        }
    }
}

extern "C" {
    static __executable_start: u8;
}

fn main() {
    let start = unsafe { &__executable_start as *const u8 as usize };
    println!("{:x}", shop::Shelf::fill as *const () as usize - start);
    assert!(shop::Shelf(start).fill() > start);
}
