//! The context that a kernel receives, and its scopes.

use core::marker::PhantomData;

use crate::arch::Arch;
use crate::context::{Context, Engine, Solo};
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::kernel::Kernel;
use crate::lanes::{Lanes, Level, Scope, Thread, Wave, Workgroup};
use crate::team::{Members, TeamRef};

/// The engine of a kernel: the lanes of scope `S` on processor `A`.
#[derive(Clone, Copy, Debug)]
pub struct Group<A, S> {
    pub(crate) arch: A,
    scope: PhantomData<S>,
}

impl<A: Arch, S> Group<A, S> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn arch(&self) -> A {
        self.arch
    }
}

/// A kernel's context. It starts at thread scope, on the world team.
pub type Ctx<A, S = Thread> = Context<Group<A, S>>;

// SAFETY: on a GPU a kernel sees only addresses that its launch checked, and jobs run inline.
unsafe impl<A: Arch, S: Scope> Engine for Group<A, S> {
    type Error = Fault;

    #[inline(always)]
    fn error(&self, fault: Fault) -> Fault {
        self.arch.faulted(fault);
        fault
    }

    #[inline(always)]
    fn owns(&self, world: &Members, addr: usize) -> bool {
        // A heap starts with the world's scratch space, and on the host it is one step long.
        !A::ON_HOST || addr.wrapping_sub(world.scratch) < world.step as usize
    }

    #[inline(always)]
    fn peer_offset(&self, entry: isize) -> isize {
        self.arch.peer_offset(entry)
    }

    #[inline(always)]
    unsafe fn run<J: Job>(&self, call: Call, job: J) -> Result<u64, Fault> {
        self.arch.expect_uniform(S::LEVEL, &(call, job));
        // SAFETY: the caller's promise. Lanes that break the rule of one call each stay inside their own ranges.
        unsafe { Lanes::<A, S>::new(self.arch, call).dispatch(job) }.map_err(|fault| self.error(fault))
    }
}

impl<A: Arch> Solo for Group<A, Thread> {}

/// # In kernels
///
/// On the `cpu` back end a workgroup is one thread, whatever the launch asks for. Take counts and
/// indices from these methods, and a kernel does the same work on every back end.
impl<A: Arch, S: Scope> Ctx<A, S> {
    #[inline(always)]
    fn scoped<T: Scope>(&self) -> Ctx<A, T> {
        Context { engine: Group { arch: self.engine.arch, scope: PhantomData }, team: self.team, world: self.world }
    }

    #[inline(always)]
    pub(crate) fn group(&self) -> Lanes<A, S> {
        Lanes::new(self.engine.arch, Call::launch)
    }

    /// This context, for calls that one thread makes on its own.
    #[inline(always)]
    pub fn thread(&self) -> Ctx<A> {
        self.scoped()
    }

    /// This context, for calls that the whole wave makes together.
    #[inline(always)]
    pub fn wave(&self) -> Ctx<A, Wave> {
        self.scoped()
    }

    /// This context, for calls that the whole workgroup makes together.
    #[inline(always)]
    pub fn workgroup(&self) -> Ctx<A, Workgroup> {
        self.scoped()
    }

    /// This context, on another team. It costs nothing.
    #[inline(always)]
    pub fn on(&self, team: TeamRef<'_>) -> Self {
        assert!(self.owns(team.members.scratch), "the team belongs to another PE or world");
        Self { team: team.members, ..*self }
    }

    /// The calling thread's index in its group.
    #[inline(always)]
    pub fn lane(&self) -> usize {
        self.group().crew().lane as usize
    }

    /// The number of threads in the group.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.group().crew().lanes as usize
    }

    /// The group's index among all groups of its scope in the grid.
    #[inline(always)]
    pub fn index(&self) -> usize {
        let arch = self.engine.arch;
        let within = match S::LEVEL {
            Level::Thread => arch.thread(),
            Level::Wave => arch.thread() / arch.wave_size(),
            Level::Workgroup => 0,
        };
        arch.workgroup() as usize * self.in_workgroup() + within as usize
    }

    /// The number of groups of this scope in the grid.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.engine.arch.workgroups() as usize * self.in_workgroup()
    }

    #[inline(always)]
    fn in_workgroup(&self) -> usize {
        let arch = self.engine.arch;
        match S::LEVEL {
            Level::Thread => arch.threads() as usize,
            Level::Wave => arch.threads().div_ceil(arch.wave_size()) as usize,
            Level::Workgroup => 1,
        }
    }

    /// The calling lane's part of the indices below `count`, when the group shares them.
    #[inline(always)]
    pub fn share(&self, count: usize) -> impl Iterator<Item = usize> + use<A, S> {
        self.group().crew().indices(count)
    }

    /// A barrier among the group's lanes, which also orders their memory accesses.
    #[inline(always)]
    pub fn sync_lanes(&self) {
        self.group().sync();
    }

    /// Nanoseconds since some fixed moment, the same for the whole grid.
    #[inline(always)]
    pub fn clock(&self) -> u64 {
        self.engine.arch.clock()
    }
}

/// Runs one thread of `kernel`.
///
/// # Safety
/// `world` must describe heaps that `arch` can reach, and the kernel's arguments must belong to it.
#[inline(always)]
pub unsafe fn run_kernel<A: Arch>(arch: A, world: Members, kernel: impl Kernel) -> Result<(), Fault> {
    kernel.run(Context { engine: Group { arch, scope: PhantomData }, team: world, world })
}
