//! A program that runs MPI itself, and makes a world of each half of its ranks.

use rocshmem::mpi::topology::Color;
use rocshmem::mpi::traits::Communicator;
use rocshmem::{Config, Sum};

fn main() -> rocshmem::Result<()> {
    let universe = rocshmem::mpi::initialize().expect("MPI has not been started yet");
    let rank = universe.world().rank();
    let half = universe.world().split_by_color(Color::with_value(rank % 2)).expect("every rank has a colour");

    let world = Config::new().init_mpi(&half)?;
    let ranks = world.alloc_from(&[rank])?;
    world.reduce(&ranks, &ranks, Sum)?;
    println!("rank {rank} is PE {} of {}; their ranks add up to {}", world.my_pe(), world.n_pes(), world.load(&ranks)?);
    world.finalize()
}
