//! Kernels: how they are declared, what they receive, and how a GPU enters them.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::arch::Arch;
use crate::context::{Context, Engine, Solo};
use crate::element::Element;
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Level, Scope, Thread, Wave, Workgroup};
use crate::operator::Reduction;

use crate::strided::Strided;
use crate::sym::Sym;
use crate::team::{Members, TeamRef};

/// Code that runs on every thread of a grid, on any back end. Its fields are its arguments.
///
/// ```
/// use rocshmem::{Arch, Cmp, Ctx, Fault, Grid, Image, Kernel, Signal, Sym};
///
/// rocshmem::kernel! {
///     /// Passes a row to the next PE and waits for the previous one's.
///     pub struct Shift<'a> {
///         pub halo: Sym<'a, f32>,
///         pub row: Sym<'a, f32>,
///         pub ready: Sym<'a, u64>,
///     }
/// }
///
/// impl Kernel for Shift<'_> {
///     fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
///         let group = ctx.workgroup();
///         group.put_signal(self.halo, self.row, self.ready, Signal::Add(1), ctx.next_pe())?;
///         group.wait_until(self.ready, Cmp::Ge(1))?;
///         Ok(())
///     }
/// }
///
/// rocshmem::Config::new().backend(rocshmem::Backend::Sim).run_threads(2, |world| {
///     let module = world.load_module(Image::HOST_ONLY)?;
///     let row = world.alloc_from(&[world.my_pe() as f32; 100])?;
///     let (halo, ready) = (world.alloc(100)?, world.signal_word()?);
///     module.launch_all(Grid::new(1, 64), Shift { halo: halo.sym(), row: row.sym(), ready: ready.sym() })?;
///     assert_eq!(halo.to_vec()?, [world.prev_pe() as f32; 100]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
pub trait Kernel: Entry {
    /// Whether a workgroup may wait for another one, on this PE or any other. If so, a launch is
    /// refused unless all its workgroups can run at once.
    const WAITS: bool = true;

    /// What each thread does. A fault that it returns fails the launch and the job.
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault>;
}

/// A kernel's arguments and its name in a GPU image. [`kernel!`](crate::kernel!) implements it.
///
/// # Safety
/// The type must be `repr(C)`, and `NAME` must be the entry point that runs it.
pub unsafe trait Entry: Arg {
    /// The name of the entry point.
    const NAME: &'static str;
}

/// A value that a kernel can take: a number, an array of plain data, a [`Sym`] or a [`TeamRef`].
///
/// # Safety
/// The layout must be the same on the host and on GPUs, and `belongs` must check every heap address.
pub unsafe trait Arg: Copy + Send + Sync {
    /// Whether `owns` accepts every heap address in the value.
    #[doc(hidden)]
    #[inline(always)]
    fn belongs(&self, _owns: &impl Fn(usize) -> bool) -> bool {
        true
    }
}

macro_rules! plain_args {
    ($($type:ty),+) => {$(
        // SAFETY: the layout is fixed, and the value holds no address.
        unsafe impl Arg for $type {}
    )+};
}
plain_args!(
    bool,
    u8,
    i8,
    u16,
    i16,
    u32,
    i32,
    u64,
    i64,
    usize,
    isize,
    half::f16,
    half::bf16,
    f32,
    f64,
    Reduction,
    Strided
);

// SAFETY: plain data has a fixed layout, and safe code cannot use it as an address.
unsafe impl<T: Pod + Send + Sync, const N: usize> Arg for [T; N] {}

// SAFETY: `repr(C)`, with one address.
unsafe impl<T: Element> Arg for Sym<'_, T> {
    fn belongs(&self, owns: &impl Fn(usize) -> bool) -> bool {
        owns(self.local().addr)
    }
}

// SAFETY: `repr(C)`, with one address.
unsafe impl Arg for TeamRef<'_> {
    fn belongs(&self, owns: &impl Fn(usize) -> bool) -> bool {
        owns(self.members.scratch)
    }
}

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
        unsafe { job.run(Lanes::<A, S>::new(self.arch, call)) }.map_err(|fault| self.error(fault))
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

/// Every entry point takes this many `u128` parameters, which hold a [`Launch`].
///
/// A struct parameter would be passed by value on NVIDIA and by pointer on AMD; scalars are the same on both.
pub const PARAMETER_WORDS: usize = 24;

/// All that a GPU launch passes.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Launch<K> {
    pub world: Members,
    /// On AMD, the address of one `u64` of device memory for each workgroup.
    pub votes: usize,
    pub workgroups: u32,
    pub threads: u32,
    pub kernel: K,
}

#[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
impl<K: Kernel> Launch<K> {
    /// The body of every entry point.
    ///
    /// # Safety
    /// The words must be those that the host made of a `Launch<K>`.
    #[inline(always)]
    pub unsafe fn enter(words: [u128; PARAMETER_WORDS]) {
        // SAFETY: the caller's promise.
        unsafe {
            let launch: Self = core::mem::transmute_copy(&words);
            if let Err(fault) = run_kernel(crate::backend::Gpu::new(&launch), launch.world, launch.kernel) {
                crate::arch::gpu::abort(fault);
            }
        }
    }
}

/// Declares a kernel's arguments as a struct, and its entry point when compiling for a GPU.
///
/// Each field must be an [`Arg`], and together they may take 320 bytes. See [`Kernel`] for an example.
#[macro_export]
macro_rules! kernel {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$life:lifetime>)? {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)?
        }
    ) => {
        $crate::args! {
            $(#[$meta])*
            $vis struct $name $(<$life>)? {
                $($(#[$field_meta])* $field_vis $field: $type),*
            }
        }

        // SAFETY: the struct is `repr(C)`, and the entry point below has this name.
        unsafe impl $(<$life>)? $crate::Entry for $name $(<$life>)? {
            const NAME: &'static str = concat!(env!("CARGO_CRATE_NAME"), "_", stringify!($name));
        }

        const _: () = assert!(
            size_of::<$crate::backend::Launch<$name>>() <= 16 * $crate::backend::PARAMETER_WORDS,
            "a kernel's arguments may take at most 320 bytes",
        );

        #[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
        $crate::kernel!(@entry $name: a b c d e f g h i j k l m n o p q r s t u v w x);
    };
    (@entry $name:ident: $($word:ident)+) => {
        const _: () = {
            #[unsafe(export_name = concat!(env!("CARGO_CRATE_NAME"), "_", stringify!($name)))]
            #[allow(improper_gpu_kernel_arg, unknown_lints)]
            unsafe extern "gpu-kernel" fn entry($($word: u128),+) {
                // SAFETY: the host passes a `Launch` of this kernel.
                unsafe { $crate::backend::Launch::<$name>::enter([$($word),+]) }
            }
        };
    };
}

/// Declares a struct of [`Arg`]s that is itself an [`Arg`], for arguments that several kernels share.
#[macro_export]
macro_rules! args {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$life:lifetime>)? {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $vis struct $name $(<$life>)? {
            $($(#[$field_meta])* $field_vis $field: $type),*
        }

        // SAFETY: the struct is `repr(C)`, and each field checks itself.
        unsafe impl $(<$life>)? $crate::Arg for $name $(<$life>)? {
            fn belongs(&self, _owns: &impl Fn(usize) -> bool) -> bool {
                true $(&& $crate::Arg::belongs(&self.$field, _owns))*
            }
        }
    };
}
