// Deep inlining, and DWARF from two builds: this file's and the standard library's.
#[inline(never)]
fn count_long(text: &str, least: usize) -> usize {
    text.split(' ').filter(|word| word.len() >= least).count()
}

fn main() {
    let least = std::env::args().count() + 2;
    let text = "a few short words ".repeat(least - 2);
    println!("{}", count_long(&text, least));
}
