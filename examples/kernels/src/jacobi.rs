//! Jacobi sweeps over a plate whose rows are shared among the PEs, and each PE's among its workgroups.
//!
//! A workgroup waits only for the band of rows above its own and the band below, on this PE or the
//! next, so there is no barrier and one launch makes many sweeps.

use core::ops::Range;

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Signal, Sym, Workgroup, kernel};

use crate::{fill, part};

kernel! {
    /// Makes sweeps `first..end`. Every PE launches the same number of workgroups, each with a row or more.
    pub struct Sweeps<'a> {
        /// This PE's rows, with a halo or border on all four sides.
        pub old: Sym<'a, f32>,
        /// A second plate with the same border. The two change roles after each sweep.
        pub new: Sym<'a, f32>,
        /// For each workgroup, the sweeps whose last row the band above has finished.
        pub from_above: Sym<'a, u64>,
        /// For each workgroup, the sweeps whose first row the band below has finished.
        pub from_below: Sym<'a, u64>,
        /// Raised to the bits of the largest change in the last sweep, which order as the numbers do.
        pub change: Sym<'a, u32>,
        /// The rows of the whole plate, without its border.
        pub rows: usize,
        /// Its columns, without its border.
        pub columns: usize,
        /// The sweeps that earlier launches made.
        pub first: u64,
        /// The sweeps made once this launch ends.
        pub end: u64,
    }
}

impl Kernel for Sweeps<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, me) = (ctx.workgroup(), ctx.my_pe());
        let (band, last_band) = (group.index(), group.count() - 1);
        let rows_of = |pe| part(self.rows, ctx.n_pes(), pe).len();
        let rows = part(rows_of(me), group.count(), band);
        if rows.is_empty() {
            return Ok(());
        }
        // Row 0 is the halo.
        let (top, bottom) = (rows.start + 1, rows.end);
        let (pe_above, pe_below) = (band == 0 && me > 0, band == last_band && rows_of(me + 1) > 0);
        let lower_halo_above = rows_of(me.saturating_sub(1)) + 1;

        let (mut old, mut new) = (self.old, self.new);
        for sweep in self.first..self.end {
            // A neighbour's signal says both that its edge of `old` is ready, and that it has read ours of `new`.
            if band > 0 || pe_above {
                group.wait_until(self.from_above.at(band), Cmp::Ge(sweep))?;
            }
            if band < last_band || pe_below {
                group.wait_until(self.from_below.at(band), Cmp::Ge(sweep))?;
            }

            // The edges go first, and travel while the rows between them are worked out.
            for row in (top..bottom + 1).step_by((bottom - top).max(1)) {
                self.relax(&group, old, new, row)?;
            }
            if pe_above {
                let (halo, edge) = (self.row(new, lower_halo_above)?, self.row(new, top)?);
                group.put_signal(halo, edge, self.from_below.at(last_band), Signal::Add(1), me - 1)?;
            } else if band > 0 {
                group.signal(self.from_below.at(band - 1), Signal::Add(1), me)?;
            }
            if pe_below {
                let (halo, edge) = (self.row(new, 0)?, self.row(new, bottom)?);
                group.put_signal(halo, edge, self.from_above.at(0), Signal::Add(1), me + 1)?;
            } else if band < last_band {
                group.signal(self.from_above.at(band + 1), Signal::Add(1), me)?;
            }
            for row in top + 1..bottom {
                self.relax(&group, old, new, row)?;
            }
            group.sync_lanes();
            (old, new) = (new, old);
        }
        self.measure_change(&group, top..bottom + 1)
    }
}

impl<'a> Sweeps<'a> {
    fn rows(self, plate: Sym<'a, f32>, rows: Range<usize>) -> Result<Sym<'a, f32>, Fault> {
        plate.slice(rows.start * (self.columns + 2)..rows.end * (self.columns + 2))
    }

    fn row(self, plate: Sym<'a, f32>, row: usize) -> Result<Sym<'a, f32>, Fault> {
        self.rows(plate, row..row + 1)
    }

    /// Sets each point in `row` of `new` to the mean of its four neighbours in `old`.
    fn relax(
        self,
        group: &Ctx<impl Arch, Workgroup>,
        old: Sym<'a, f32>,
        new: Sym<'a, f32>,
        row: usize,
    ) -> Result<(), Fault> {
        let width = self.columns + 2;
        let (around, out) = (self.rows(old, row - 1..row + 2)?, self.row(new, row)?.slice(1..width - 1)?);
        // SAFETY: the points lie in the three rows. The signals keep writers away from those, and readers from `out`.
        unsafe {
            let at = |i| *around.as_ptr().add(i);
            fill(group, out, |x| (at(x + 1) + at(2 * width + x + 1) + at(width + x) + at(width + x + 2)) * 0.25);
        }
        Ok(())
    }

    fn measure_change(self, group: &Ctx<impl Arch, Workgroup>, rows: Range<usize>) -> Result<(), Fault> {
        let (old, new) = (self.rows(self.old, rows.clone())?, self.rows(self.new, rows)?);
        // SAFETY: the point lies in both ranges, which only this workgroup writes.
        let change_at = |i| unsafe { (*old.as_ptr().add(i) - *new.as_ptr().add(i)).abs().to_bits() };
        let mut change = group.share(old.len()).map(change_at).fold(0, u32::max);
        // One atomic for each wave.
        let wave = group.wave();
        for distance in [1, 2, 4, 8, 16, 32] {
            change = change.max(wave.shuffle(change, wave.lane() + distance));
        }
        if wave.lane() == 0 { group.thread().max(self.change, change, group.my_pe()) } else { Ok(()) }
    }
}
