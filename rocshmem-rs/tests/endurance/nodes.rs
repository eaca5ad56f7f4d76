//! Jobs on several nodes under mpirun, beside a program's own MPI calls, and when they go wrong.

use rocshmem::mpi::collective::SystemOperation;
use rocshmem::mpi::traits::{Communicator, CommunicatorCollectives, Source};
use rocshmem::mpi::{self, Threading};
use rocshmem::{Backend, Cmp, Config, Sum};
use rustix::process::{getpid, kill_process};

use crate::*;

fn config(pes_per_node: usize) -> Config {
    Config::new().backend(Backend::Cpu).pes_per_node(pes_per_node)
}

/// The exit status and the standard error of a job that must fail.
fn failure(part: &str) -> (Option<i32>, String) {
    let (status, errors) = Started::new(&mut again(MPIRUN, part)).finish(60);
    assert!(!status.success(), "{errors}");
    (status.code(), errors)
}

fn progress_threads() -> usize {
    let name = |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).unwrap_or_default();
    fs::read_dir("/proc/self/task").unwrap().flatten().map(name).filter(|name| name == "rocshmem-net\n").count()
}

#[test]
fn the_programs_own_messages_and_the_librarys_never_meet() {
    play(|_| {
        let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let ranks = universe.world();
        for pes_per_node in [2, 4, 1] {
            let world = config(pes_per_node).init()?;
            let (count, next) = (world.signal_word()?, ranks.process_at_rank(world.next_pe() as i32));
            for round in 0..50 {
                (0..4).try_for_each(|pe| world.add(&count, 1, pe))?;
                let (mut got, mut total) = (0, 0);
                mpi::point_to_point::send_receive_into(&round, &next, &mut got, &ranks.any_process());
                ranks.all_reduce_into(&got, &mut total, SystemOperation::sum());
                assert_eq!(total, 4 * round);
            }
            world.barrier_all()?;
            world.reduce(&count, &count, Sum)?;
            assert_eq!((world.load(&count)?, progress_threads()), (800, usize::from(pes_per_node < 4)));
            world.finalize()?;
            assert!(ranks.any_process().immediate_probe().is_none());
            ranks.barrier();
        }
        Ok(())
    });
    succeeds(again(MPIRUN, ""), 60);
}

#[test]
fn init_says_what_to_do_about_mpi() {
    play(|part| {
        let universe = mpi::initialize().unwrap();
        let pes_per_node = if part[0] == "level" { 2 } else { 1 + universe.world().rank() as usize % 2 };
        config(pes_per_node).init().map(drop)
    });
    assert!(failure("level").1.contains("below MPI_THREAD_MULTIPLE; ask MPI_Init_thread for that level"));
    assert!(failure("split").1.contains("ROCSHMEM_PES_PER_NODE differs between PE 0 and PE 1"));
}

#[test]
fn trouble_on_one_node_ends_the_waits_of_all() {
    play(|part| {
        let (universe, _) = mpi::initialize_with_threading(Threading::Multiple).unwrap();
        let world = config(2).init()?;
        let word = world.signal_word()?;
        let error = match part[0] {
            _ if world.my_pe() != 3 => world.wait_until(&word, Cmp::Eq(1)).unwrap_err(),
            "exit" => world.global_exit(3),
            "kill" => unreachable!("{:?}", kill_process(getpid(), Signal::KILL)),
            _ => {
                drop(universe);
                return Ok(());
            }
        };
        rocshmem::print_line(&error);
        // Every PE has said its piece before mpirun ends the job.
        drop(universe);
        std::process::exit(error.exit_status().into())
    });
    let (status, errors) = failure("exit");
    assert!(status == Some(3) && errors.contains("PE 0: wait_until: the job failed on PE 3: global_exit"), "{errors}");
    let (_, errors) = failure("MPI_Finalize");
    assert!(errors.lines().any(|line| line.starts_with("PE 0: ") && line.contains("PE 3 died or left")), "{errors}");
    assert!(failure("kill").1.contains("rank 3"));
}
