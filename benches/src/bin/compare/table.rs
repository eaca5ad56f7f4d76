//! One case on this library, on a peer and by hand, and its row in a table.

use rocshmem_benches::{Job, Order, Side, median, samples};

/// The nanoseconds of an iteration, in each round. A version that does not exist has none.
#[derive(Default)]
pub struct Times {
    pub ours: Vec<f64>,
    pub peer: Vec<f64>,
    pub bare: Vec<f64>,
}

impl Times {
    /// Adds rounds in which the versions take turns.
    pub fn measure(&mut self, order: Order, ours: &Job, peer: Option<&Job>) {
        let bare = ours.sides(order).contains(&Side::Bare).then_some(ours);
        let versions = [
            (Some(ours), Side::Ours, &mut self.ours),
            (peer, Side::Ours, &mut self.peer),
            (bare, Side::Bare, &mut self.bare),
        ];
        let (sides, lists): (Vec<_>, Vec<_>) =
            versions.into_iter().filter_map(|(job, side, list)| Some(((job?, side), list))).unzip();
        let measured = samples(&sides, |(job, side), iterations| job.time(order, side, iterations));
        lists.into_iter().zip(measured).for_each(|(list, times)| list.extend(times));
    }

    /// The medians of this library, the peer and the bare version.
    pub fn medians(&self) -> [Option<f64>; 3] {
        [&self.ours, &self.peer, &self.bare].map(|times| (!times.is_empty()).then(|| median(times.iter().copied())))
    }

    /// The peer's time over this library's, and over the bare version's. Each is the median of the
    /// rounds' own ratios, because the machine's speed changes from round to round.
    pub fn ratios(&self) -> [Option<f64>; 2] {
        [&self.ours, &self.bare].map(|times| {
            let ratios = self.peer.iter().zip(times).map(|(peer, time)| peer / time);
            (ratios.len() != 0).then(|| median(ratios))
        })
    }

    /// The cells under [`columns`].
    pub fn cells(&self) -> Vec<String> {
        let times = self.medians().map(|time| time.map(duration));
        times.into_iter().chain(self.ratios().map(|found| found.map(ratio))).map(Option::unwrap_or_default).collect()
    }
}

pub fn columns(peer: &str) -> String {
    format!("rocshmem-rs | {peer} | Bare | Ratio | Bare's ratio")
}

/// Starts a table whose `columns` have bars between them.
pub fn heading(title: &str, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n{}|", "|---".repeat(columns.split('|').count()));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// Three digits of a time.
pub fn duration(nanoseconds: f64) -> String {
    let (scale, unit) =
        [(1e9, "s"), (1e6, "ms"), (1e3, "µs")].into_iter().find(|unit| nanoseconds >= unit.0).unwrap_or((1.0, "ns"));
    format!("{} {unit}", ratio(nanoseconds / scale))
}

/// Three digits of a number.
pub fn ratio(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 99.95) + usize::from(value < 9.995))
}
