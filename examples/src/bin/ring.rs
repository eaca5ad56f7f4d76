//! Passes a row round a ring, and sums what arrived. Run it under any launcher: `mpirun -n 4 ring`.

use rocshmem::{Cmp, Signal, Sum};

fn main() -> rocshmem::Result<()> {
    let world = rocshmem::init()?;
    let halo = world.alloc::<f32>(1024)?;
    let ready = world.signal_word()?;

    let row = [world.my_pe() as f32; 1024];
    world.put_signal(&halo, &row, &ready, Signal::Add(1), world.next_pe())?;
    world.wait_until(&ready, Cmp::Ge(1))?;
    let received = world.load(halo.at(1023))?;

    world.reduce(&halo, &halo, Sum)?;
    println!("PE {} of {} received {received}; the sum is {}", world.my_pe(), world.n_pes(), world.load(&halo)?);
    world.finalize()
}
