//! The orders for the OpenSHMEM program in `c/timed`, each with its number of PEs.

use super::job::Order;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The cases whose geometric mean is the headline, each with the ratio that is aimed at.
pub const HEADLINE: [(usize, Order, f64); 15] = [
    (2, Order::new("put", 8), 5.0),
    (2, Order::new("get", 8), 6.0),
    (2, Order::new("fetch_add", 0), 6.0),
    (2, Order::new("p", 0), 5.0),
    (2, Order::new("barrier", 0), 2.0),
    (4, Order::new("barrier", 0), 2.0),
    (8, Order::new("barrier", 0), 2.5),
    (2, Order::new("double_sum", 8), 2.0),
    (2, Order::new("double_sum", MIB), 3.0),
    (2, Order::new("broadcast", 8), 2.0),
    (2, Order::new("broadcast", MIB), 2.5),
    (2, Order::new("malloc_free", 0), 2.0),
    (2, Order::new("ping_pong", 0), 1.0),
    (2, Order::new("put", MIB), 1.0),
    (2, Order::new("put", 64 * MIB), 1.3),
];

/// Other operations, types, alignments and counts of PEs.
pub const OTHERS: &[(usize, Order)] = &[
    (2, Order::new("put_static", 0)),
    (2, Order::new("put", 3).skewed(1)),
    (2, Order::new("put", 1000).skewed(3)),
    (2, Order::new("get", 100).skewed(3)),
    (2, Order::new("get", 300_007).skewed(5)),
    (2, Order::new("get", 50_000_017).skewed(5)),
    (2, Order::new("iput", 4000)),
    (2, Order::new("compare_swap", 0)),
    (2, Order::new("contended_add", 0)),
    (2, Order::new("lock", 0)),
    (2, Order::new("short_min", 6).skewed(2)),
    (2, Order::new("int_xor", 1004).skewed(4)),
    (2, Order::new("float_prod", 70_004).skewed(4)),
    (2, Order::new("double_max", 3_000_008)),
    (2, Order::new("fcollect", 12)),
    (2, Order::new("collect", 5004)),
    (3, Order::new("barrier", 0)),
    (3, Order::new("lock", 0)),
    (3, Order::new("double_sum", 200)),
    (5, Order::new("alltoall", 1004).skewed(4)),
    (7, Order::new("broadcast", 100_008)),
    (8, Order::new("double_sum", MIB)),
    (17, Order::new("barrier", 0)),
    (17, Order::new("double_sum", 8)),
];

/// Whole programs. Their bytes are those of a row of the plate, or of a token.
pub const PROGRAMS: [(usize, Order); 6] = [
    (2, Order::new("jacobi", 256)),
    (2, Order::new("jacobi", 4 * KIB)),
    (4, Order::new("jacobi", KIB)),
    (2, Order::new("moe", 256)),
    (2, Order::new("moe", 16 * KIB)),
    (4, Order::new("moe", 4 * KIB)),
];

/// Operations that are timed at every size, on two PEs, with their largest.
pub const SWEPT: [(&str, usize); 6] = [
    ("put", 64 * MIB),
    ("get", 64 * MIB),
    ("put_read", 64 * MIB),
    ("double_sum", 8 * MIB),
    ("broadcast", 64 * MIB),
    ("alltoall", 8 * MIB),
];

/// One operation from 8 bytes to `most`. Each step is about threefold, so that most sizes are odd ones.
pub fn sweep((operation, most): (&'static str, usize)) -> impl Iterator<Item = Order> {
    let sizes = std::iter::successors(Some(8), |bytes| Some(bytes * 3)).take_while(move |bytes| 2 * bytes < most);
    sizes.chain([most]).map(move |bytes| Order::new(operation, bytes))
}

/// Every case once, in order of the number of PEs.
pub fn all() -> Vec<(usize, Order)> {
    let headline = HEADLINE.into_iter().map(|(n_pes, order, _)| (n_pes, order));
    let swept = SWEPT.into_iter().flat_map(sweep).map(|order| (2, order));
    let mut cases = Vec::new();
    for case in headline.chain(OTHERS.iter().copied()).chain(PROGRAMS).chain(swept) {
        if !cases.contains(&case) {
            cases.push(case);
        }
    }
    cases.sort_by_key(|&(n_pes, _)| n_pes);
    cases
}
