//! One thread's rounds of the stress test.
//!
//! A team's members draw the same random numbers, so each knows what all the others do.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use rocshmem::{Buffer, Packet, Result, Span, Team, World};

use crate::model::{Model, varied};
use crate::step::{Call, Collective, Step, Transfer, Word};
use crate::stress::Commons;

/// The most elements in a transfer, or in a collective's source.
const MOST: usize = 3000;
/// The rounds that each thread makes on one team.
const ROUNDS: u32 = 40;

/// What one thread of each PE works on.
pub struct Actor {
    team: Option<Team>,
    arena: Buffer<u32>,
    signal: Buffer<u64>,
    mailbox: Buffer<Packet>,
    spans: [Buffer<Span>; 2],
    seed: u64,
}

/// A length up to `most`, of any magnitude.
fn length(random: &mut Rng, most: usize) -> usize {
    random.usize(..=most) >> random.u32(..12)
}

impl Actor {
    pub fn new(world: &World, random: &mut Rng) -> Result<Self> {
        let n = world.n_pes();
        let stride = if random.bool() { 1 } else { random.usize(1..=n.div_ceil(2)) };
        let most = n.div_ceil(stride);
        let size = if random.bool() { most } else { random.usize(1..=most) };
        let low = random.usize(..n - (size - 1) * stride);
        let team = if random.bool() {
            world.split_strided(low, stride as isize, size)?
        } else if random.bool() {
            world.split_strided(low + (size - 1) * stride, -(stride as isize), size)?
        } else {
            let (row, column) = world.split_2d(size)?;
            Some(if random.bool() { row } else { column })
        };
        Ok(Self {
            team,
            arena: world.alloc_aligned((n + 2) * MOST + random.usize(..MOST), 1 << random.u32(..16))?,
            signal: world.signal_word()?,
            mailbox: world.alloc_zeroed(Packet::needed::<u32>(MOST))?,
            spans: [world.alloc(n)?, world.alloc(n)?],
            seed: random.u64(..),
        })
    }

    pub fn act(&self, commons: &Commons) -> Result<()> {
        let Some(team) = &self.team else { return Ok(()) };
        let (mut random, mut signals) = (Rng::with_seed(self.seed), 0);
        for tag in 1..=ROUNDS {
            let blank = Step {
                call: Call::Transfer(Transfer::Put),
                team: team.team(),
                dst: self.arena.sym(),
                src: self.arena.sym(),
                pe: 0,
                signal: self.signal.sym(),
                mailbox: self.mailbox.sym(),
                tag,
                receives: self.spans[0].sym(),
                sends: self.spans[1].sym(),
            };
            if random.bool() {
                self.collective(commons, team, &mut random, blank)?;
            } else {
                self.burst(commons, team, &mut random, blank, &mut signals)?;
            }
            if random.u8(..4) == 0 {
                commons.contend(&mut random)?;
            }
        }
        Ok(())
    }

    /// Fills the start of the arena with new values.
    fn refill(&self, team: &Team, random: &mut Rng, len: usize) -> Result<Model> {
        let model = Model((0..team.n_pes()).map(|_| (0..len).map(|_| random.u32(..)).collect()).collect());
        self.arena.write(&model.0[team.my_pe()]).map(|()| model)
    }

    fn verify(&self, team: &Team, model: &Model, step: Step, what: &dyn std::fmt::Debug) -> Result<()> {
        let expected = &model.0[team.my_pe()];
        let mut found = vec![0; expected.len()];
        self.arena.read(&mut found)?;
        let wrong = found.iter().zip(expected).position(|(found, expected)| found != expected);
        let (me, n) = (team.my_pe(), team.n_pes());
        assert_eq!(wrong, None, "on member {me} of {n}, in round {} of actor {}: {what:?}", step.tag, self.seed);
        Ok(())
    }

    /// One collective, with no barrier before or after it.
    fn collective(&self, commons: &Commons, team: &Team, random: &mut Rng, blank: Step) -> Result<()> {
        let (me, n, collective) = (team.my_pe(), team.n_pes(), *random.choice(Collective::ALL).unwrap());
        let (width, start, pe) = (length(random, MOST / n), random.usize(..8), random.usize(..n));
        let (len, src) = (width * n, start..start + width * n);
        let gathers = matches!(collective, Collective::Fcollect | Collective::Collect);
        let in_place =
            matches!(collective, Collective::Broadcast | Collective::Sum | Collective::Scan) && random.bool();
        let to = if in_place { start } else { src.end + random.usize(..8) };
        let dst = to..to + if gathers { len * n } else { len };
        let mut model = self.refill(team, random, dst.end + 8)?;
        model.collective(collective, me, pe, to, src.clone());

        if collective == Collective::Alltoallv {
            let before = |pe| (0..pe).map(|earlier| varied(width, earlier, me)).sum();
            let receives = (0..n).map(|pe| Span { start: before(pe), len: varied(width, pe, me) });
            let sends = (0..n).map(|pe| Span { start: pe * width, len: varied(width, me, pe) });
            self.spans[0].write(&receives.collect::<Vec<_>>())?;
            self.spans[1].write(&sends.collect::<Vec<_>>())?;
        }
        let own = if collective == Collective::Collect { start..start + varied(len, me, 0) } else { src };
        let (dst, src) = (self.arena.slice(dst)?, self.arena.slice(own)?);
        // Some members call from the host, and others from a kernel.
        let step = Step { call: Call::Collective(collective), dst, src, pe, ..blank };
        commons.make(team, step, random.u64(..).rotate_right(8 * me as u32) as u8)?;
        self.verify(team, &model, step, &(collective, width, in_place))
    }

    /// Many one-sided calls in flight at once. Each has a cell of the arena to itself, on all members.
    fn burst(&self, commons: &Commons, team: &Team, random: &mut Rng, blank: Step, signals: &mut u64) -> Result<()> {
        let (me, n, width) = (team.my_pe(), team.n_pes(), 1 + length(random, MOST - 1));
        let cells = random.usize(1..=(MOST / width).min(200));
        let mut model = self.refill(team, random, 2 * width * cells + 8)?;
        team.sync()?;

        for to in (0..cells).map(|cell| 2 * width * cell) {
            let (caller, pe, from, len) = (random.usize(..n), random.usize(..n), to + width, random.usize(..=width));
            if random.bool() {
                let (word, value, old) = (*random.choice(Word::ALL).unwrap(), random.u32(..), model.0[pe][to]);
                model.word(word, caller, pe, to, from, value);
                if caller == me {
                    let step = Step { dst: self.arena.slice(to..)?, src: self.arena.slice(from..)?, pe, ..blank };
                    step.make_word(team, word, value, old)?;
                    commons.calls.fetch_add(1, Relaxed);
                }
            } else {
                let (transfer, who) = (*random.choice(Transfer::ALL).unwrap(), random.u8(..));
                model.transfer(transfer, caller, pe, to, from..from + len);
                *signals += u64::from(transfer == Transfer::PutSignal && pe == me);
                if caller == me {
                    let (dst, src) = (self.arena.slice(to..to + len)?, self.arena.slice(from..from + len)?);
                    commons.make(team, Step { call: Call::Transfer(transfer), dst, src, pe, ..blank }, who)?;
                }
            }
        }

        let ending = *random.choice(&["barrier", "quiet and sync", "signals"]).unwrap();
        match ending {
            "barrier" => team.barrier()?,
            "quiet and sync" => team.quiet().and_then(|()| team.sync())?,
            _ => {
                *signals += n as u64;
                blank.hand_over(team, *signals)?;
                team.pe_quiet(0..n)?;
            }
        }
        self.verify(team, &model, blank, &(ending, cells, width))?;
        // After signals, a peer's get may still be reading the arena.
        if ending == "signals" { team.sync() } else { Ok(()) }
    }
}
