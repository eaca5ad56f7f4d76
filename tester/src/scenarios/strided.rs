//! A workgroup moves blocks of each size out of the planes of one array into those of another.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Strided, Sym, kernel};

use crate::probe::{Probe, shift};

kernel! {
    pub struct Faces<'a> {
        probe: Probe<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        shape: Strided,
        put: bool,
    }
}

impl Kernel for Faces<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, pe) = (ctx.workgroup(), ctx.next_pe());
        self.probe.time(&ctx, |iteration| {
            let src = self.src.slice(shift(iteration)..)?;
            if self.put {
                group.put_strided(self.dst, src, self.shape, pe)
            } else {
                group.get_strided(self.dst, src, self.shape, pe)
            }
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{Faces, Strided, shift};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant, bytes_of_pe};
    use crate::probe::MOST_SHIFT;

    pub const STRIDED: Scenario = Scenario {
        name: "strided",
        about: "block-strided transfers by a workgroup; the size is that of one block",
        variants: &[
            Variant::new("put", &[], Sizes::From(1), |trial| run(trial, true)),
            Variant::new("get", &[], Sizes::From(1), |trial| run(trial, false)),
        ],
    };

    fn run(trial: &Trial<'_>, put: bool) -> rocshmem::Result<Measured> {
        let trial = trial.alone();
        let Trial { world, size, .. } = trial;
        let (planes, rows) = (2, ((64 << 10) / size).clamp(1, 300));
        let (src_skew, dst_skew) = if size > 8 { trial.skews() } else { (0, 0) };
        let (dst_row, src_row) = (2 * size + dst_skew, 3 * size + src_skew);
        let (dst_plane, src_plane) = (rows * dst_row + 32, rows * src_row + 16);
        let shape = Strided::blocks(size, rows, dst_row, src_row).planes(planes, dst_plane, src_plane);
        let (src, dst) = (trial.source(planes * src_plane + MOST_SHIFT)?, trial.guarded(planes * dst_plane)?);

        let data = bytes_of_pe(trial.salt, if put { world.prev_pe() } else { world.next_pe() }, src.len());
        let mut expected = vec![GUARD; dst.len()];
        for (plane, row) in (0..planes).flat_map(|plane| (0..rows).map(move |row| (plane, row))) {
            let block = &data[shift(trial.iterations) + plane * src_plane + row * src_row..][..size];
            expected[plane * dst_plane + row * dst_row..][..size].copy_from_slice(block);
        }
        let record = trial.record()?;
        trial
            .launch(&record, planes * rows, |probe| Faces { probe, dst: dst.sym(), src: src.sym(), shape, put })?
            .compare(&dst, &expected)
    }
}
