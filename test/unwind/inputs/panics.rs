// Panics through destructors, in the main thread and in another.
struct Noisy(usize);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("drop {}", self.0);
    }
}

#[inline(never)]
fn descend(depth: usize) -> usize {
    let _noisy = Noisy(depth);
    if depth == 0 {
        panic!("bottom");
    }
    descend(depth - 1) + 1
}

fn main() {
    let depth = std::env::args().count() + 1;
    println!("caught {}", std::panic::catch_unwind(|| descend(depth)).is_err());
    println!("joined {}", std::thread::spawn(move || descend(depth)).join().is_err());
}
