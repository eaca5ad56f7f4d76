//! Active sets, as teams that their members make on their own.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use rocshmem::{Cmp, MAX_TEAMS, Result, Signal, Sym, Team, World};

use crate::address::Address;
use crate::handle::Handle;
use crate::routine::{Caller, Routine};

/// A set keeps its team if each member keeps fewer than this. Any other set makes one for each call.
/// No team is ever evicted, because its members could not agree on when.
const KEPT: usize = 32;
/// The words of `pSync`: 128 bits, and their state.
const SYNC_SIZE: usize = 3;
const ANSWERED: u64 = 1;

/// A routine's `PE_start`, `logPE_stride`, `PE_size` and `pSync`. Threads may use one set at once
/// with a `pSync` each, so each `pSync` has its own team.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ActiveSet(pub c_int, pub c_int, pub c_int, pub Address);

/// The teams that this PE keeps, from the first place on. Finding one takes no lock.
pub struct ActiveSets([OnceLock<Box<(ActiveSet, Team)>>; MAX_TEAMS]);

impl Default for ActiveSets {
    fn default() -> Self {
        Self([const { OnceLock::new() }; MAX_TEAMS])
    }
}

impl ActiveSets {
    fn kept(&self) -> impl Iterator<Item = &(ActiveSet, Team)> {
        self.0.iter().map_while(|place| place.get().map(Box::as_ref))
    }

    fn keep(&self, set: ActiveSet, team: Team) {
        let left_over = self.0.iter().try_fold(Box::new((set, team)), |entry, place| place.set(entry).err());
        assert!(left_over.is_none(), "there are as many places as a PE has teams");
    }
}

impl ActiveSet {
    /// Runs a collective on the set's team.
    pub fn run(self, routine: Routine, collective: impl FnOnce(Caller<'_>)) {
        let sets = &routine.session().active_sets;
        let mut made = None;
        let team = match sets.kept().find(|(set, _)| *set == self) {
            Some((_, team)) => team,
            None => &made.insert(self.make_team(routine)).0,
        };
        collective(Caller { context: team, routine });
        if let Some((team, true)) = made {
            sets.keep(self, team);
        }
    }

    /// A new team, and whether every member has room to keep it.
    #[cold]
    #[inline(never)]
    fn make_team(self, routine: Routine) -> (Team, bool) {
        let (world, sets) = (&routine.session().world, &routine.session().active_sets);
        let (start, stride, size) = self.members(routine, world);
        // A lone PE needs no work array.
        let words = routine.on(Handle::WORLD).sym(self.3, if size > 1 { SYNC_SIZE } else { 0 });
        let (meeting, mut full) = (Meeting { world, start, stride, size, words }, sets.kept().count() >= KEPT);
        let made = world.split_by(start, stride as isize, size, |bits| {
            meeting.union(bits | u128::from(full)).inspect(|all| full = all & 1 != 0)
        });
        (routine.check(made).expect("this PE is a member"), !full)
    }

    /// The start, stride and size. A set that does not exist, or lacks this PE, ends the job.
    fn members(self, routine: Routine, world: &World) -> (usize, usize, usize) {
        let Self(start, log_stride, size, _) = self;
        let stride = 1i64 << log_stride.clamp(0, 31);
        let last = i64::from(start) + (i64::from(size) - 1) * stride;
        let set = format_args!("PE_start {start}, logPE_stride {log_stride} and PE_size {size}");
        if start < 0 || log_stride < 0 || size < 1 || last >= world.n_pes() as i64 {
            routine.fail(format_args!("{set} do not name PEs of a job of {}", world.n_pes()));
        }
        if !(start.into()..=last).step_by(stride as usize).any(|pe| pe == world.my_pe() as i64) {
            routine.fail(format_args!("this PE is not in the active set of {set}"));
        }
        (start as usize, stride as usize, size as usize)
    }
}

/// The members of a set that has no team yet.
struct Meeting<'a> {
    world: &'a World,
    start: usize,
    stride: usize,
    size: usize,
    words: Sym<'a, u64>,
}

impl Meeting<'_> {
    /// Ors `bits` across the members, and leaves `pSync` zeroed.
    ///
    /// Each shows its bits in its own `pSync`, where the first member fetches them and leaves the answer.
    /// So no PE's `pSync` is written before that PE has called, even if it is late to initialize it.
    fn union(&self, mut bits: u128) -> Result<u128> {
        let Self { world, start, stride, size, words } = *self;
        let (state, me) = (words.at(2), world.my_pe());
        let asking = bytemuck::cast([u16::MAX, start as u16, stride as u16, size as u16]);
        let halves = |bits| bytemuck::cast::<u128, [u64; 2]>(bits);
        let read = |pe| {
            let mut halves = [0; 2];
            world.get(&mut halves, words, pe).map(|()| bytemuck::cast::<[u64; 2], u128>(halves))
        };
        if me != start {
            world.put_signal(words, &halves(bits), state, Signal::Set(asking), me)?;
            world.wait_until(state, Cmp::Eq(ANSWERED))?;
            let answer = read(me)?;
            return world.put(words, &[0; SYNC_SIZE], me).map(|()| answer);
        }
        let others = (1..size).map(|index| start + index * stride);
        for pe in others.clone() {
            let since = Instant::now();
            while world.fetch(state, pe)? != asking {
                // A fetch of a signal fails if a PE has gone.
                world.signal_fetch(state)?;
                match since.elapsed() / 32 {
                    pause if pause < Duration::from_micros(64) => thread::yield_now(),
                    pause => thread::sleep(pause.min(Duration::from_millis(1))),
                }
            }
            world.fence()?;
            bits |= read(pe)?;
        }
        others
            .into_iter()
            .try_for_each(|pe| world.put_signal(words, &halves(bits), state, Signal::Set(ANSWERED), pe))?;
        world.quiet().map(|()| bits)
    }
}
