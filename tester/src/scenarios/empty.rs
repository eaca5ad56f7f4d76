//! A kernel that only shows that it ran. The time is that of a whole collective launch.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Sym, kernel};

kernel! {
    pub struct Empty<'a> {
        ran: Sym<'a, u64>,
        value: u64,
    }
}

impl Kernel for Empty<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        if ctx.index() + 1 == ctx.count() { ctx.store(self.ran, self.value + ctx.my_pe() as u64) } else { Ok(()) }
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::Empty;
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const EMPTY: Scenario = Scenario {
        name: "empty",
        about: "launches an empty kernel with a context",
        variants: &[Variant::new("launch", &[12], Sizes::Fixed(0), run)],
    };

    fn run(trial: &Trial<'_>) -> rocshmem::Result<Measured> {
        let ran = trial.world.alloc_zeroed(1)?;
        let measured =
            trial.time_on_host(|value| trial.module.launch_all(trial.grid, Empty { ran: ran.sym(), value }))?;
        measured.compare(&ran, &[trial.iterations + trial.world.my_pe() as u64])
    }
}
