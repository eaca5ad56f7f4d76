//! Reads the checked-in PTX. One GPU cannot show a scope that is too narrow, so the text must.

use std::sync::LazyLock;

const LIBRARY: &str = include_str!("../../rocshmem-rs/src/backend/cuda/kernels.ptx");
const SCENARIOS: &[u8] = include_bytes!("../src/scenarios.ptx.gz");

static MODULES: LazyLock<[&str; 2]> =
    LazyLock::new(|| [std::io::read_to_string(flate2::read::GzDecoder::new(SCENARIOS)).unwrap().leak(), LIBRARY]);

/// Each instruction's opcode and operands.
fn instructions(ptx: &str) -> impl Iterator<Item = (&str, &str)> {
    ptx.split([';', '\n']).map(|statement| {
        let statement = statement.trim_start_matches(['{', '}', ' ']);
        let unguarded =
            statement.strip_prefix('@').and_then(|rest| rest.split_once(' ')).map_or(statement, |(_, rest)| rest);
        unguarded.split_once(' ').unwrap_or((unguarded, ""))
    })
}

fn kernel(name: &str) -> &'static str {
    let start = MODULES.iter().find_map(|ptx| ptx.split_once(&format!(".entry {name}("))).expect("the kernel exists").1;
    start.split(".entry ").next().unwrap()
}

fn has(ptx: &str, opcode: &str) -> bool {
    instructions(ptx).any(|(found, _)| found == opcode)
}

#[test]
fn every_access_to_shared_data_has_system_scope() {
    let mut checked = 0;
    for (opcode, operands) in MODULES.into_iter().flat_map(instructions) {
        let parts: Vec<_> = opcode.split('.').collect();
        if !matches!(parts[0], "ld" | "ldu" | "st" | "atom" | "red" | "fence" | "membar" | "cp") {
            continue;
        }
        // PTX gives a volatile access the meaning of a relaxed one at system scope.
        let system = parts.contains(&"sys") || parts.contains(&"volatile");
        let own = parts.iter().any(|part| matches!(*part, "param" | "local" | "shared")) || operands.contains("[%SP");
        let constant = parts.contains(&"nc") || operands.contains("[ROCSHMEM_STATUS");
        assert!(system || own || constant, "{opcode} {operands}");
        checked += usize::from(system);
    }
    assert!(checked > 1000, "only {checked} accesses were recognised");
}

#[test]
fn flags_are_acquired_and_signals_released() {
    for name in ["shmem_tester_Signals", "shmem_tester_Barriers", "shmem_tester_Contend", "rocshmem_kernels_Execute"] {
        let ptx = kernel(name);
        assert!(has(ptx, "ld.acquire.sys.global.u64") || has(ptx, "ld.acquire.sys.global.u32"), "{name}");
        assert!(has(ptx, "fence.acq_rel.sys") || name.ends_with("Contend") && has(ptx, "fence.sc.sys"), "{name}");
    }
    assert!(has(kernel("shmem_tester_PingPong"), "ld.acquire.sys.global.u64"));
    assert!(has(kernel("shmem_tester_Atomics"), "atom.relaxed.sys.global.add.u64"));
}

#[test]
fn copy_loops_keep_four_16_byte_loads_in_flight() {
    for name in ["shmem_tester_ByThread", "shmem_tester_ByWave", "shmem_tester_ByWorkgroup", "rocshmem_kernels_Execute"]
    {
        let letter = |(opcode, _)| match opcode {
            "ld.relaxed.sys.global.v4.b32" => Some('L'),
            "st.relaxed.sys.global.v4.b32" => Some('S'),
            _ => None,
        };
        let accesses: String = instructions(kernel(name)).filter_map(letter).collect();
        assert!(accesses.contains("LLLLSSSS"), "{name}: {accesses}");
    }
}

#[test]
fn the_checked_in_ptx_stays_under_a_megabyte() {
    assert!(LIBRARY.len() + SCENARIOS.len() < 1_000_000);
}

#[test]
fn the_network_can_be_switched_on() {
    assert!(MODULES.iter().all(|ptx| ptx.contains(rocshmem_core::backend::PTX_SWITCH[0])));
}
