//! Jobs in which one PE is killed at a random moment. `ROCSHMEM_KILLS` sets how many.

use std::os::unix::process::ExitStatusExt;

use fastrand::Rng;
use rocshmem::{Arch, Backend, Cmp, Config, Ctx, Fault, Grid, Image, Kernel, Placement, Sum, Sym, UniqueId, kernel};
use rustix::process::{getpid, kill_process};

use crate::*;

const PHASES: [&str; 8] = ["init", "barrier", "wait", "lock", "collective", "alloc", "kernel", "finalize"];
/// The jobs that run side by side. Most of a job's time is sleep.
const AT_ONCE: usize = 8;

kernel! {
    /// Passes a token round the PEs without end, in each workgroup.
    struct Relay<'a> {
        words: Sym<'a, u64>,
    }
}

impl Kernel for Relay<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, word) = (ctx.workgroup(), self.words.at(ctx.workgroup().index()));
        (1..).try_for_each(|lap| {
            group.signal(word, rocshmem::Signal::Add(1), ctx.next_pe())?;
            group.wait_until(word, Cmp::Ge(lap)).map(drop)
        })
    }
}

/// Stays in `phase`, with no timeout on its waits. The victim dies some time after it gets there.
fn pe(config: Config, placement: Placement, phase: &str, victim: usize, delay: Duration) -> Result<()> {
    let light_fuse = || {
        if placement.pe == victim {
            thread::spawn(move || {
                thread::sleep(delay);
                kill_process(getpid(), Signal::KILL)
            });
        }
    };
    let world = config.init_at(placement)?;
    if phase == "init" {
        // The first world has brought the PEs together, so the kill lands in the making of the others.
        light_fuse();
        loop {
            config.clone().timeout(Duration::from_secs(3)).init_at(placement)?.finalize()?;
        }
    }
    let (words, data, lock) = (world.alloc_zeroed(2)?, world.alloc::<f32>(10_000)?, world.alloc_zeroed(1)?);
    let module = world.load_module(Image::HOST_ONLY)?;
    light_fuse();
    if phase == "finalize" {
        // The PEs come at different times, so the victim dies before, in or after its call.
        thread::sleep(Duration::from_millis(placement.pe as u64));
        world.finalize()?;
        if placement.pe == victim {
            thread::sleep(Duration::MAX);
        }
        return Ok(());
    }
    (1..).try_for_each(|lap| match phase {
        "barrier" => world.barrier_all(),
        "wait" => world.p(&words, lap, world.next_pe()).and_then(|()| world.wait_until(&words, Cmp::Ge(lap)).map(drop)),
        // The barrier stops the others if the victim dies with no claim on the lock.
        "lock" => {
            (0..50).try_for_each(|_| world.set_lock(&lock).and_then(|()| world.clear_lock(&lock)))?;
            world.barrier_all()
        }
        "collective" => world.reduce(&data, data.slice(..[4, 10_000][lap as usize % 2])?, Sum),
        "alloc" => world.alloc_zeroed::<u8>(100).and_then(|_| world.split_2d(2).map(drop)),
        _ => module.launch_all(Grid::new(2, 40), Relay { words: words.sym() }),
    })
}

/// One job, which runs under the built-in launcher or as bare processes that share an id.
struct Job {
    part: String,
    victim: usize,
    phase: &'static str,
    id: UniqueId,
    processes: Vec<Started>,
    folder: tempfile::TempDir,
}

impl Job {
    fn start(number: usize) -> Self {
        let mut random = Rng::with_seed(number as u64);
        let (phase, n_pes) = (PHASES[number % PHASES.len()], random.usize(2..=4));
        let (backend, victim, delay) = (["cpu", "sim"][random.usize(..2)], random.usize(..n_pes), random.u64(..4000));
        let (id, folder) = (UniqueId::generate().unwrap(), tempfile::tempdir().unwrap());
        let part = format!("{backend} {phase} {n_pes} {victim} {delay} {id}");
        let start = |who: String| {
            Started::new(again(&[], &format!("{part} {who}")).current_dir(&folder).env("TMPDIR", folder.path()))
        };
        let processes = match number / PHASES.len() % 2 {
            0 => (0..n_pes).map(|pe| start(pe.to_string())).collect(),
            _ => vec![start("launcher".into())],
        };
        Self { part, victim, phase, id, processes, folder }
    }

    fn check(self) {
        let Self { part, victim, phase, id, processes, folder } = self;
        let launched = processes.len() == 1;
        for (pe, (status, errors)) in processes.into_iter().map(|process| process.finish(60)).enumerate() {
            // A message starts with the PE that reports it, which does not count.
            let named = errors.split_once(": ").is_some_and(|(_, why)| why.contains(&format!("PE {victim} ")));
            // PE 0 cannot name a PE that died before it spoke, or tell one that comes after PE 0 has given up.
            // Nor does a closed socket say whether its PE is the dead one, or has given up on that.
            let unknowable = ["a PE died while it joined", "PE 0 did not join", "died or gave up"];
            let named = named || phase == "init" && unknowable.iter().any(|text| errors.contains(text));
            let right = if launched {
                !status.success() && errors.contains(&format!("PE {victim} was killed by signal 9"))
            } else if pe == victim {
                status.signal() == Some(9)
            } else {
                status.code() == Some(1) && named || status.success() && phase == "finalize"
            };
            assert!(right, "in job {part}, process {pe} ended with {status}: {errors}");
        }
        assert!(!fs::read_to_string("/proc/net/unix").unwrap().contains(&id.to_string()), "{part} left a socket");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "{part} left a file");
        for name in fs::read_dir("/dev/shm").unwrap().map(|entry| entry.unwrap().file_name()) {
            assert!(!name.to_string_lossy().contains("rocshmem"), "{part} left {name:?} in /dev/shm");
        }
    }
}

#[test]
fn the_other_pes_end_and_name_the_dead_one() {
    play(|part| {
        let number = |index: usize| part[index].parse::<usize>().unwrap();
        let placement = match part[6] {
            "launcher" => {
                let pes = again(&[], &format!("{} launched", part[..6].join(" ")));
                std::process::exit(rocshmem::run_processes(number(2), pes)?.into());
            }
            "launched" => Placement::from_launcher()?.unwrap(),
            _ => Placement { id: part[5].parse().unwrap(), pe: number(6), n_pes: number(2) },
        };
        let config = Config::new().backend(part[0].parse::<Backend>().unwrap());
        pe(config, placement, part[1], number(3), Duration::from_micros(number(4) as u64))
    });
    let numbers: Vec<_> = (0..setting("ROCSHMEM_KILLS", 48)).collect();
    for batch in numbers.chunks(AT_ONCE) {
        batch.iter().map(|&number| Job::start(number)).collect::<Vec<_>>().into_iter().for_each(Job::check);
    }
}
