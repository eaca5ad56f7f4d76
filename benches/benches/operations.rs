//! The Rust interface under criterion: host calls, streams and kernels, at 2, 4 and 8 PEs.

mod support;

fn main() -> rocshmem::Result<()> {
    for n_pes in [2, 4, 8] {
        rocshmem_benches::run(n_pes, |driver| {
            let mut criterion = support::criterion();
            for (index, case) in driver.cases.iter().enumerate() {
                let group = format!("{}/{n_pes} PEs", case.family);
                let time = |side, iterations| driver.time(index, side, iterations);
                support::measure(&mut criterion, [&group, &case.name], case.bytes, case.sides(), time);
            }
        })?;
    }
    Ok(())
}
