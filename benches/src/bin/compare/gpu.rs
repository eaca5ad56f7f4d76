//! Calls in kernels, beside NVSHMEM's. The operations are those of `benches/cuda/timed.cu`.

use std::path::Path;
use std::process::Command;

use rocshmem_benches::Order;

use crate::start_job;
use crate::table::{self, Times};

fn orders() -> Vec<Order> {
    let mut orders = Vec::from(["g", "fetch_add", "p_wait", "barrier", "host_barrier"].map(|name| Order::new(name, 0)));
    for operation in ["put_wave", "get_wave", "put_wg", "get_wg"] {
        orders.extend([8, 4 << 10, 1 << 20].map(|bytes| Order::new(operation, bytes)));
        orders.extend([1004, 1 << 20].map(|bytes| Order::new(operation, bytes).skewed(3)));
    }
    orders.extend([0, 3].map(|skew| Order::new("put_grid", 64 << 20).skewed(skew)));
    orders.extend([8, 64 << 10].map(|bytes| Order::new("put_signal", bytes)));
    orders.extend([8, 1004, 4 << 10, 16 << 10, 1 << 20].map(|bytes| Order::new("sum", bytes)));
    orders
}

pub fn compare(n_pes: usize, ours: &Path, nvshmem: Option<&Path>, most: usize) {
    let start = |program: &Path| {
        let mut command = Command::new(program);
        command.arg(n_pes.to_string());
        println!("Starting {}", program.display());
        start_job(n_pes, command)
    };
    let (ours, nvshmem) = (start(ours), nvshmem.map(start));
    let title = if n_pes == 1 {
        "Kernels of one PE, which is its own target".into()
    } else {
        format!("Kernels of {n_pes} PEs")
    };
    table::heading(&title, &format!("Case | {}", table::columns("NVSHMEM")));
    for order in orders().into_iter().filter(|order| order.bytes <= most) {
        let mut times = Times::default();
        times.measure(order, &ours, nvshmem.as_ref());
        table::row(&order.name(), times.cells());
    }
}
