//! Each thread loads a word through the pointer of its node's next PE, and stores it back there, changed.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Sym, kernel};

use crate::probe::Probe;

kernel! {
    pub struct Pointers<'a> {
        probe: Probe<'a>,
        dst: Sym<'a, u64>,
        src: Sym<'a, u64>,
        next: usize,
    }
}

fn change(word: u64, pe: usize, iteration: u64) -> u64 {
    word.wrapping_add(iteration << 16 | pe as u64)
}

impl Kernel for Pointers<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (dst, src) = ctx.ptr(self.dst, self.next)?.zip(ctx.ptr(self.src, self.next)?).ok_or(Fault::user(0))?;
        self.probe.time(&ctx, |iteration| {
            dst.store(&ctx, ctx.index(), change(src.load(&ctx, ctx.index())?, ctx.my_pe(), iteration))
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{Pointers, change};
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};
    use crate::probe::{Level, pattern};

    pub const SHMEM_PTR: Scenario = Scenario {
        name: "shmem_ptr",
        about: "loads and stores through a peer's pointer",
        variants: &[Variant::new("load_store", &[22], Sizes::Fixed(8), run)],
    };

    fn run(trial: &Trial<'_>) -> rocshmem::Result<Measured> {
        let (world, threads) = (trial.world, trial.groups(Level::Thread));
        let words: Vec<_> = (0..threads).map(|thread| pattern(trial.salt, world.my_pe(), thread)).collect();
        let (src, dst, record) = (world.alloc_from(&words)?, world.alloc_zeroed(threads + 1)?, trial.record()?);
        let in_world = |pe| world.shared().translate_pe(pe, world.team()).expect("a node is part of the world");
        let [next, prev] = [world.shared().next_pe(), world.shared().prev_pe()].map(in_world);
        let expected: Vec<_> = words.iter().map(|&word| change(word, prev, trial.iterations)).chain([0]).collect();
        trial
            .launch(&record, threads, |probe| Pointers { probe, dst: dst.sym(), src: src.sym(), next })?
            .compare(&dst, &expected)
    }
}
