//! Round a ring, a workgroup sends a fence-free message forward and an empty one back.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Packet, Sym, kernel};

use crate::probe::{Probe, part, shift};

kernel! {
    pub struct Messages<'a> {
        probe: Probe<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        /// Two mailboxes: the second is for the answer.
        mailboxes: Sym<'a, Packet>,
    }
}

impl Kernel for Messages<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, each) = (ctx.workgroup(), self.mailboxes.len() / 2);
        self.probe.time(&ctx, |iteration| {
            self.probe.straggle(&ctx, iteration)?;
            for (leg, len, pe) in
                (0..2).map(|leg| if leg == 0 { (0, self.dst.len(), ctx.next_pe()) } else { (1, 0, ctx.prev_pe()) })
            {
                let (mailbox, tag) = (part(self.mailboxes, leg * each, each)?, iteration as u32 + 1);
                group.send(mailbox, part(self.src, shift(iteration), len)?, tag, pe)?;
                group.recv(part(self.dst, 0, len)?, mailbox, tag)?;
            }
            Ok(())
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{Messages, Packet, shift};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant, bytes_of_pe};
    use crate::probe::MOST_SHIFT;

    pub const SMALL_MESSAGE: Scenario = Scenario {
        name: "small_message",
        about: "fence-free send and receive; the latency includes an acknowledgement",
        variants: &[Variant::new("send_recv", &[], Sizes::From(1), run)],
    };

    fn run(trial: &Trial<'_>) -> rocshmem::Result<Measured> {
        let trial = trial.alone();
        let (Trial { world, size, .. }, (src_skew, dst_skew)) = (trial, trial.skews());
        let (src, dst) = (trial.source(size + 16 + MOST_SHIFT)?, trial.guarded(size + 32)?);
        let (mailboxes, record) =
            (world.alloc_zeroed(2 * Packet::needed::<u8>(size).next_multiple_of(16))?, trial.record()?);

        let mut expected = vec![GUARD; dst.len()];
        let data = bytes_of_pe(trial.salt, world.prev_pe(), src.len());
        expected[dst_skew..][..size].copy_from_slice(&data[src_skew + shift(trial.iterations)..][..size]);
        let (to, from) = (dst.slice(dst_skew..dst_skew + size)?, src.slice(src_skew..)?);
        trial
            .launch(&record, 1, |probe| Messages { probe, dst: to, src: from, mailboxes: mailboxes.sym() })?
            .compare(&dst, &expected)
    }
}
