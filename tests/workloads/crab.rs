// Usage: crab SECONDS. Sorts, hashes and formats in crab::work::Table::fill, on two threads.
use std::time::Instant;

mod work {
    use std::collections::HashMap;

    pub struct Table {
        pub rows: HashMap<String, u64>,
    }

    impl Table {
        #[inline(never)]
        pub fn fill(&mut self, seed: u64) -> usize {
            let mut numbers: Vec<u64> = (0..20000).map(|i| (i * 7919 + seed) % 10007).collect();
            numbers.sort();
            self.rows.clear();
            for number in numbers {
                *self.rows.entry(format!("row {}", number)).or_insert(0) += 1;
            }
            self.rows.len()
        }
    }
}

#[inline(never)]
fn churn(seconds: f64) -> usize {
    let mut table = work::Table { rows: Default::default() };
    let start = Instant::now();
    let mut total = 0;
    while start.elapsed().as_secs_f64() < seconds {
        total += table.fill(total as u64);
    }
    total
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let other = std::thread::spawn(move || churn(seconds));
    let total = churn(seconds) + other.join().unwrap();
    std::process::exit((total == 0) as i32);
}
