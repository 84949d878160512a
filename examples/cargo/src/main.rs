fn count_steps(mut value: u64) -> u32 {
    let mut steps = 0;
    while value != 1 {
        value = if value % 2 == 1 { 3 * value + 1 } else { value / 2 };
        steps += 1;
    }
    steps
}

fn main() {
    let limit = std::env::args().nth(1).and_then(|text| text.parse().ok());
    let starts = 1..limit.expect("usage: collatz LIMIT");
    println!("{}", starts.max_by_key(|&start| count_steps(start)).unwrap_or(1));
}
