//! Calls that kernels make.

use std::time::Duration;

use rocshmem::{Backend, Grid, Kernel, Module, World};

use super::harness::{Case, Timer};
use super::maker::{self, BIGGEST, Buffers};
use crate::kernels::*;

#[derive(Clone, Copy)]
struct Maker<'a> {
    world: &'a World,
    module: &'a Module<'a>,
    buffers: &'a Buffers,
    grid: Grid,
    bytes: usize,
    /// How far the source is out of alignment.
    skew: usize,
}

impl<'a> Maker<'a> {
    fn timer<K: Kernel + From<Work<'a>>>(self) -> Timer<'a> {
        let Self { world, buffers: buffers @ Buffers { dst, src, words, mailbox, lock, .. }, bytes, skew, .. } = self;
        Box::new(move |iterations| {
            buffers.reset(world)?;
            let work = Work {
                dst: dst.slice(..bytes)?,
                src: src.slice(skew..skew + bytes)?,
                room: dst.sym(),
                words: words.sym(),
                mailbox: mailbox.sym(),
                lock: lock.sym(),
                iterations,
            };
            self.module.launch_all(self.grid, K::from(work))?;
            Ok(Duration::from_nanos(words.to_vec()?[ELAPSED]))
        })
    }

    fn case<K: Kernel + From<Work<'a>>>(self, name: &str) -> Case<'a> {
        Case::new("kernel", name, self.bytes, self.timer::<K>())
    }

    fn pair<K: Kernel + From<Work<'a>>, B: Kernel + From<Work<'a>>>(self, name: &str) -> Case<'a> {
        // The bare kernels know two PEs, and never give up a core.
        self.case::<K>(name).beside((self.world.n_pes() == 2).then(|| self.timer::<B>()))
    }
}

pub fn all<'a>(host: maker::Maker<'a>, module: &'a Module<'a>) -> Vec<Case<'a>> {
    let maker::Maker { world, buffers, .. } = host;
    let thread = Maker { world, module, buffers, grid: Grid::new(1, 1), bytes: 0, skew: 0 };
    let group = |threads, bytes, skew| Maker { grid: Grid::new(1, threads), bytes, skew, ..thread };
    let mut cases = vec![
        thread.pair::<G, BareG>("g"),
        thread.pair::<FetchAdd, BareFetchAdd>("fetch_add"),
        group(32, 0, 0).case::<CombinedAdd>("wave fetch_add_combined"),
        thread.pair::<PingPong, BarePingPong>("ping-pong"),
        group(256, 0, 0).pair::<Barrier, BareBarrier>("workgroup barrier"),
    ];
    cases.extend([8, 64 << 10].map(|bytes| group(256, bytes, 0).case::<PutSignal>("workgroup put_signal round trip")));
    let sums = [8, 1000, 4 << 10, 5 << 10, 16 << 10, 64 << 10, 1 << 20];
    cases.extend(sums.map(|bytes| group(256, bytes, 0).case::<FloatSum>("workgroup f32 sum")));
    cases.extend([8, 1000, 1 << 20].map(|bytes| group(256, bytes, 0).case::<Broadcast>("workgroup broadcast")));
    cases.extend(
        [8, 1000, 1 << 20].map(|bytes| group(256, bytes, 4).case::<Fcollect>("workgroup fcollect, unaligned,")),
    );
    cases.extend([8, 1000].map(|bytes| group(32, bytes, 0).case::<Message>("wave send round trip")));
    cases.push(group(256, 64 << 10, 0).case::<StridedPut>("workgroup put of every other byte,"));
    cases.push(thread.case::<Locked>("contended lock"));
    if world.info().backend != Backend::Cuda {
        let gets = [(8, 0), (1001, 3), (64 << 20, 0)].map(|(bytes, skew)| group(256, bytes, skew));
        cases.extend(gets.map(|make| make.case::<WorkgroupGet>("workgroup get")));
        return cases;
    }

    for (skew, alignment) in [(0, "aligned"), (3, "unaligned")] {
        for bytes in [8, 4 << 10, 1 << 20] {
            cases.push(group(32, bytes, skew).pair::<WaveGet, BareWaveGet>(&format!("wave get, {alignment},")));
            for threads in [256, 1024] {
                cases.push(
                    group(threads, bytes, skew)
                        .pair::<WorkgroupGet, BareWorkgroupGet>(&format!("{threads}-thread get, {alignment},")),
                );
            }
        }
        // The host's get is the driver's device-to-device copy. Both sides are timed with their launch.
        let (bytes, grid) = (BIGGEST, Grid::new((BIGGEST / (64 << 10)) as u32, 256));
        let ends = move || Ok::<_, rocshmem::Error>((buffers.dst.slice(..bytes)?, buffers.src.slice(skew..)?));
        let ours = host.one(move |_| ends().and_then(|(dst, src)| module.launch(grid, GridGet { dst, src })));
        let driver = host.one(move |_| ends().and_then(|(dst, src)| world.get(dst, src, 1)));
        cases.push(Case::new("kernel", &format!("grid get, {alignment},"), bytes, ours).beside(Some(driver)));
    }
    cases
}
