//! Runs C++ kernels on the simulator: `arch/sim.hpp` forwards each primitive of a lane to here.
//!
//! A lane that is suspended when the job fails is unwound, so all that it calls is `C-unwind`.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use rocshmem::{Arch, Call, Ctx, Fault, Grid, Kernel};
use rocshmem_core::backend::{Chunk, Patience, Ring, Rmw, Status, Waiting, Width};

use super::state::check_job;
use crate::routine::Routine;

const LAUNCH: Routine = Routine(&"rocshmem_collective_launch");

/// The words that a GPU keeps in its own memory; see [`Status::claim`].
static CLAIM: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

thread_local! {
    /// The lane that this host thread is running, and its workgroup.
    static LANE: Cell<Option<(&'static dyn Lane, u32)>> = const { Cell::new(None) };
}

pub fn begin_job() {
    CLAIM.iter().for_each(|word| word.store(0, Relaxed));
}

/// A way to the board that is not the host's, as on a GPU. A lane can be suspended while it holds the claim.
pub fn own_record(host: Status) -> Status {
    let claim = CLAIM.as_ptr() as usize;
    Status { claim, record: host.record + 1, ring: Ring { tickets: claim + 8, ..host.ring }, ..host }
}

/// Exports each primitive, and declares the trait through which it reaches an [`Arch`] of any type.
macro_rules! primitives {
    ($(fn $name:ident($arch:ident $(, $arg:ident: $type:ty)*) $(-> $result:ty)? $body:block)+) => {
        trait Lane {
            $(fn $name(&self, $($arg: $type),*) $(-> $result)?;)+
        }

        impl<A: Arch> Lane for A {$(
            fn $name(&self, $($arg: $type),*) $(-> $result)? {
                let $arch = *self;
                $body
            }
        )+}

        $(
            #[unsafe(no_mangle)]
            extern "C-unwind" fn $name($($arg: $type),*) $(-> $result)? {
                let current = LANE.get();
                let (lane, _) = current.unwrap_or_else(|| LAUNCH.fail("a device call was made outside a kernel"));
                let result = lane.$name($($arg),*);
                // Other lanes may have run meanwhile.
                LANE.set(current);
                result
            }
        )+
    };
}

/// A [`Chunk`] as C passes it.
#[repr(C)]
struct Halves(u64, u64);

primitives! {
    fn rocshmem_sim_thread(arch) -> u32 { arch.thread() }
    fn rocshmem_sim_wave_size(arch) -> u32 { arch.wave_size() }
    fn rocshmem_sim_wave_share(arch, value: u64) -> u64 { arch.wave_shuffle(value, 0) }
    fn rocshmem_sim_workgroup_sync(arch) { arch.workgroup_sync() }

    fn rocshmem_sim_pause(arch, call: Call, first: bool, wanted: u64, found: u64) {
        // The header keeps its own time, so this count never reaches one of the simulator's reviews.
        let mut patience = Patience::default();
        patience.polls = (!first).into();
        _ = arch.pause(&mut patience, Waiting { call, wanted, found });
    }

    fn rocshmem_sim_clock(arch) -> u64 {
        // A GPU's host looks for dead PEs while its kernels run.
        arch.glance();
        arch.clock()
    }

    fn rocshmem_sim_load(arch, addr: usize, width: Width) -> u64 {
        // SAFETY: the header has checked a heap's address, and the program vouches for its own.
        unsafe { arch.load(addr, width, Relaxed) }
    }
    fn rocshmem_sim_store(arch, addr: usize, width: Width, value: u64) {
        // SAFETY: as above.
        unsafe { arch.store(addr, width, value) }
    }
    fn rocshmem_sim_rmw(arch, addr: usize, width: Width, op: Rmw, value: u64, expected: u64) -> u64 {
        // SAFETY: as above.
        unsafe { arch.rmw(addr, width, op, value, expected) }
    }
    fn rocshmem_sim_load_wide(arch, addr: usize) -> Halves {
        // SAFETY: as above.
        let [low, high] = bytemuck::cast(unsafe { arch.load_wide(addr) });
        Halves(low, high)
    }
    fn rocshmem_sim_store_wide(arch, addr: usize, value: Halves) {
        // SAFETY: as above.
        unsafe { arch.store_wide(addr, bytemuck::cast::<_, Chunk>([value.0, value.1])) }
    }

    fn rocshmem_sim_trap(arch, message: *const c_char) {
        if !message.is_null() {
            // SAFETY: it is a string literal.
            LAUNCH.fail(unsafe { CStr::from_ptr(message) }.to_string_lossy());
        }
        // The launch ends once the fault is on the board.
        loop {
            arch.noise();
        }
    }
}

/// The calling lane's workgroup, or all ones outside a kernel.
#[unsafe(no_mangle)]
extern "C" fn rocshmem_sim_workgroup() -> u32 {
    LANE.get().map_or(u32::MAX, |(_, workgroup)| workgroup)
}

type Body = extern "C-unwind" fn(*mut c_void);

rocshmem::kernel! {
    /// One workgroup of a C++ kernel.
    struct Workgroup {
        body: usize,
        closure: usize,
        index: u32,
    }
}

impl Kernel for Workgroup {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let arch = ctx.parts().0.arch();
        // SAFETY: the launch passed a `Body`. The lane is used only by that, and each resumption sets it anew.
        unsafe {
            LANE.set(Some((std::mem::transmute::<&dyn Lane, &'static dyn Lane>(&arch), self.index)));
            std::mem::transmute::<usize, Body>(self.body)(self.closure as *mut c_void);
        }
        Ok(())
    }
}

/// Runs `body` as every thread of a grid, and waits. Each workgroup that is running has a host thread,
/// whose thread-local variables are its shared memory.
#[unsafe(no_mangle)]
extern "C" fn rocshmem_sim_launch(workgroups: u64, threads: u64, body: Body, closure: *mut c_void) {
    let module = LAUNCH.session().world.host_module();
    let threads = threads.try_into().unwrap_or(u32::MAX);
    let resident = LAUNCH.check(module.resident_workgroups::<Workgroup>(threads)).min(1024);
    if !(1..=resident.into()).contains(&workgroups) {
        LAUNCH.fail(format_args!(
            "the simulator can run 1 to {resident} workgroups of {threads} threads, not {workgroups}"
        ));
    }
    let (module, body, closure) = (&module, body as usize, closure as usize);
    thread::scope(|scope| {
        for index in 0..workgroups as u32 {
            let run = move || {
                let outcome = module.launch(Grid::new(1, threads), Workgroup { body, closure, index });
                LANE.set(None);
                check_job(LAUNCH);
                LAUNCH.check(outcome);
            };
            let started = thread::Builder::new().spawn_scoped(scope, run);
            started.unwrap_or_else(|error| LAUNCH.fail(format_args!("cannot start a thread: {error}")));
        }
    });
}
