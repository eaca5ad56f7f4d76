//! Collectives that combine data: reduce, reduce-scatter and scans.

use bytemuck::Zeroable;

use crate::arch::Arch;
use crate::context::{Context, Engine};
use crate::copy::Crew;
use crate::element::Element;
use crate::fault::{Call, Cause, Fault};
use crate::job::{Command, Job};
use crate::lanes::{Lanes, Scope, try_each};
use crate::operator::{Combine, Operator, Sum};
use crate::round::{Round, Signature};
use crate::sym::{Local, Sym};
use crate::team::Members;
use crate::tile::Tile;

/// Tiles that a lane keeps in flight.
const DEPTH: usize = 2;

/// Which result each PE gets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Mode {
    Reduce,
    Scatter,
    Inclusive,
    Exclusive,
}

/// Combines the PEs' sources, always in PE order, into `bytes` of result on each.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Fold<C> {
    pub team: Members,
    pub dst: usize,
    pub src: usize,
    pub bytes: usize,
    pub mode: Mode,
    pub combine: C,
}

impl<C: Combine> From<Fold<C>> for Command {
    #[inline(always)]
    fn from(Fold { team, dst, src, bytes, mode, combine }: Fold<C>) -> Self {
        Self::Fold(Fold { team, dst, src, bytes, mode, combine: combine.erase() })
    }
}

impl<C: Combine> Fold<C> {
    /// Combines `N` tiles across the PEs, and hands `store` the result for each PE that gets one.
    ///
    /// A PE's tiles are loaded before its result is stored, which makes it safe in place.
    #[inline(always)]
    fn across<V: Tile, const N: usize>(
        self,
        load: impl Fn(u32) -> Result<[V; N], Fault>,
        mut store: impl FnMut(u32, [V; N]),
    ) -> Result<(), Fault> {
        let scans = matches!(self.mode, Mode::Inclusive | Mode::Exclusive);
        // PE 0's load stands outside the loop: with a test for it inside, LLVM splits the tiles into scalars.
        let (mut before, mut total) = ([V::zeroed(); N], load(0)?);
        let mut pe = 0;
        loop {
            if scans {
                store(pe, if self.mode == Mode::Inclusive { total } else { before });
            }
            pe += 1;
            if pe >= self.team.n_pes {
                break;
            }
            let next = load(pe)?;
            before = total;
            for slot in 0..N {
                total[slot] = self.combine.apply(before[slot], next[slot]);
            }
        }
        let receivers = match self.mode {
            Mode::Reduce => self.team.n_pes,
            Mode::Scatter => 1,
            Mode::Inclusive | Mode::Exclusive => 0,
        };
        for distance in 0..receivers {
            store(self.team.after(distance), total);
        }
        Ok(())
    }

    /// Every PE gets every source as packets, and works out its own result.
    #[inline(always)]
    unsafe fn small<A: Arch, S: Scope>(self, round: Round<A, S>) -> Result<u64, Fault> {
        let Self { bytes, .. } = self;
        let (lanes, me) = (round.lanes, self.team.my_pe);
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            round.send_to_all(Local::heap(self.src, bytes), if self.mode == Mode::Scatter { bytes } else { 0 });
            let tiles = lanes.crew().indices(bytes.div_ceil(size_of::<A::Tile>()).max(1));
            let received = try_each(
                tiles.map(|tile| tile * size_of::<A::Tile>()),
                #[inline(always)]
                |offset| {
                    let mut mine = A::Tile::zeroed();
                    self.across(
                        #[inline(always)]
                        |pe| Ok([round.mailbox(pe, me).receive(lanes, bytes, offset)?]),
                        |pe, [tile]| mine = if pe == me { tile } else { mine },
                    )?;
                    mine.store_part(lanes.arch, Local::heap(self.dst, bytes).tile::<A::Tile>(offset));
                    Ok(())
                },
            );
            round.finish_exchange(received)
        }
    }

    /// This lane's part of this PE's slice: it reads the slice on every PE and writes the results.
    #[inline(always)]
    unsafe fn large<A: Arch>(self, arch: A, crew: Crew) -> Result<(), Fault> {
        let Self { team, .. } = self;
        let (me, size) = (team.my_pe as usize, size_of::<A::Tile>());
        let (dst, src, bytes) = if self.mode == Mode::Scatter {
            (self.dst, self.src + me * self.bytes, self.bytes)
        } else {
            // Slices are whole cache lines. Dividing in 32 bits keeps a GPU from calling a routine.
            let lines = (self.bytes.div_ceil(128) as u32).checked_div(team.n_pes).unwrap_or(0);
            let slice = (lines as usize + 1) * 128;
            let start = (me * slice).min(self.bytes);
            let end = if me + 1 == team.n_pes as usize { self.bytes } else { (start + slice).min(self.bytes) };
            (self.dst + start, self.src + start, end - start)
        };

        let (gap, aligned) = (crew.row * size, (dst | src).is_multiple_of(A::Tile::ALIGN));
        for mut offset in crew.bundles::<DEPTH>(size, bytes) {
            // SAFETY: the caller vouches for the ranges, and each tile lies in the slice.
            unsafe {
                if aligned && offset + (DEPTH - 1) * gap + size <= bytes {
                    self.across(
                        #[inline(always)]
                        |pe| {
                            let mut tiles = [A::Tile::zeroed(); DEPTH];
                            for (slot, tile) in tiles.iter_mut().enumerate() {
                                *tile = Tile::load(arch, team.on(arch, pe, src + offset) + slot * gap);
                            }
                            Ok(tiles)
                        },
                        #[inline(always)]
                        |pe, tiles| {
                            for (slot, tile) in tiles.iter().enumerate() {
                                tile.store(arch, team.on(arch, pe, dst + offset) + slot * gap);
                            }
                        },
                    )?;
                    continue;
                }
                let end = bytes.min(offset + DEPTH * gap);
                while offset < end {
                    let part = |pe, start| Local::heap(team.on(arch, pe, start), bytes).tile::<A::Tile>(offset);
                    self.across(
                        #[inline(always)]
                        |pe| Ok([A::Tile::load_part(arch, part(pe, src))]),
                        #[inline(always)]
                        |pe, [tile]| tile.store_part(arch, part(pe, dst)),
                    )?;
                    offset += gap;
                }
            }
        }
        Ok(())
    }
}

impl<C: Combine> Job for Fold<C> {
    #[inline(always)]
    fn signature(&self) -> Signature {
        let Self { team, dst, src, bytes, mode, combine } = *self;
        let detail = 4 | (mode as u32) << 3 | (combine.erase().op() as u32) << 5 | combine.erase().plainest_kind() << 8;
        let written = if mode == Mode::Scatter { 0 } else { team.offset(dst) << 1 };
        Signature {
            bytes,
            detail,
            places: if team.is_small(bytes) { 0 } else { team.offset(src).wrapping_add(written) },
        }
    }

    #[inline(always)]
    fn bulk(&self) -> usize {
        let blocks = if self.mode == Mode::Scatter { self.team.n_pes as usize } else { 1 };
        if self.team.is_small(self.bytes) { 0 } else { blocks * self.bytes }
    }

    #[inline(always)]
    fn team(&self) -> Option<&Members> {
        Some(&self.team)
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        unsafe {
            let round = Round::enter(lanes, self.team, self.signature())?;
            if self.team.is_small(self.bytes) {
                return self.small(round);
            }
            round.between_barriers(|_| {
                lanes.arch.vectorized(
                    #[inline(always)]
                    move || self.large(lanes.arch, lanes.crew()),
                )
            })
        }
    }
}

/// # Reductions
///
/// These calls are collective, under the same rules as [`broadcast`](Self::broadcast). They
/// combine element by element in PE order, rounding to the element type at each step, so every PE
/// gets the same bits on every run. Across nodes, each node's PEs are combined first. Integers
/// wrap. `Min` and `Max` pass over a NaN.
///
/// ```
/// use rocshmem::Max;
///
/// rocshmem::run_threads(4, |world| {
///     let me = world.my_pe() as i64;
///     let values = world.alloc_from(&[me, -me])?;
///     let sums = world.alloc::<i64>(2)?;
///     world.inclusive_scan(&sums, &values)?;
///     assert_eq!(sums.to_vec()?[0], me * (me + 1) / 2);
///     world.reduce(&values, &values, Max)?;
///     assert_eq!(values.to_vec()?, [3, 0]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Combines every PE's `src` into `dst` on every PE. It may be in place.
    #[inline(always)]
    pub fn reduce<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
        op: impl Operator<T>,
    ) -> Result<(), E::Error> {
        self.fold(Call::reduce, Mode::Reduce, dst.into(), src.into(), op.combine())
    }

    /// Cuts `src` into one block for each PE, and combines every PE's block `j` into `dst` on PE `j`.
    #[inline(always)]
    pub fn reduce_scatter<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
        op: impl Operator<T>,
    ) -> Result<(), E::Error> {
        self.fold(Call::reduce_scatter, Mode::Scatter, dst.into(), src.into(), op.combine())
    }

    /// Sums `src` of PEs 0 to `i` into `dst` on each PE `i`. It may be in place.
    #[inline(always)]
    pub fn inclusive_scan<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
    ) -> Result<(), E::Error>
    where
        Sum: Operator<T>,
    {
        self.fold(Call::scan, Mode::Inclusive, dst.into(), src.into(), Sum.combine())
    }

    /// Sums `src` of the PEs before `i` into `dst` on each PE `i`; PE 0 gets zeros. It may be in place.
    #[inline(always)]
    pub fn exclusive_scan<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
    ) -> Result<(), E::Error>
    where
        Sum: Operator<T>,
    {
        self.fold(Call::scan, Mode::Exclusive, dst.into(), src.into(), Sum.combine())
    }

    #[inline(always)]
    fn fold<T: Element>(
        &self,
        call: Call,
        mode: Mode,
        dst: Sym<'_, T>,
        src: Sym<'_, T>,
        combine: impl Combine,
    ) -> Result<(), E::Error> {
        self.perform(call, |check| {
            let scatter = mode == Mode::Scatter;
            let count = if scatter { check.block_len(src.len(), self.n_pes())? } else { src.len() };
            let (dst, src) = check.operands(dst, count, src, !scatter)?;
            let (len, parts) = (dst.bytes, combine.erase().kind().size());
            call.require(len & (parts - 1) == 0, Cause::Indivisible { len, parts })?;
            Ok(Fold { team: self.team, dst: dst.addr, src: src.addr, bytes: dst.bytes, mode, combine })
        })
        .map(drop)
    }
}
