//! Mistakes, the ways in which a job ends, and the environment.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::compile;
use crate::support::{Outcome, oshrun};

static MISTAKES: LazyLock<PathBuf> = LazyLock::new(|| compile("mistakes", "cc", "mistakes.c", &[]));

fn run(case: &str, variables: &[(&str, &str)]) -> Outcome {
    Outcome::of(oshrun(3, &*MISTAKES).arg(case).envs(variables.iter().copied()))
}

#[test]
fn a_mistake_ends_the_job_and_names_the_pe_the_call_and_the_cause() {
    for (case, call, cause) in [
        ("before init", "shmem_long_p", "the library is not initialized"),
        ("after finalize", "shmem_barrier_all", "the library is not initialized"),
        ("big PE", "shmem_long_p", "there is no PE 3; the team has PEs 0 to 2"),
        ("negative PE", "shmem_getmem", "there is no PE -1;"),
        ("bad root", "shmem_broadcastmem", "there is no PE 7;"),
        ("stack", "shmem_long_put", "is not a symmetric address"),
        ("stack while others are busy", "shmem_longdouble_g", "is not a symmetric address"),
        ("private heap", "shmem_int_wait_until", "is not a symmetric address"),
        ("peer's pointer", "shmem_char_p", "is not a symmetric address"),
        ("null source", "shmem_putmem", "the local address is a null pointer"),
        ("constant", "shmem_long_p", "is a constant"),
        ("misaligned", "shmem_long_atomic_fetch_add", "misaligned: the address is 4 bytes past a multiple of 8"),
        ("past the heap", "shmem_putmem", "out of bounds: the call needs 65 bytes"),
        ("past the statics", "shmem_long_get", "out of bounds"),
        ("double free", "shmem_free", "it was freed already"),
        ("sizes", "shmem_malloc", "PE 0 has 64 bytes aligned to 128, PE 1 has 8192 bytes"),
        ("lone malloc", "shmem_malloc", "PE 0 called barrier_all"),
        ("stride", "shmem_long_iput", "dst is -1; a stride must be at least 1"),
        ("comparison", "shmem_long_test", "17 is not a comparison"),
        ("signal operator", "shmem_putmem_signal", "1 is not a signal operator"),
        ("destroyed team", "shmem_ctx_long_p", "its team may have been destroyed"),
        ("invalid team", "shmem_team_sync", "the handle is SHMEM_TEAM_INVALID"),
        ("free lock", "shmem_clear_lock", "the lock is not held"),
        ("no such set", "shmem_barrier", "do not name PEs of a job of 3"),
        ("outside the set", "shmem_barrier", "this PE is not in the active set"),
    ] {
        run(case, &[]).expect(1, &[&format!("PE 1: {call}: "), cause]);
    }
}

#[test]
fn checks_hold_each_range_to_its_allocation() {
    let checked = [("ROCSHMEM_CHECK", " On ")];
    run("past an allocation", &checked).expect(1, &["PE 1: shmem_putmem: out of bounds", "only 4 are left"]);
    run("freed", &checked).expect(1, &["PE 1: shmem_char_g: ", "is not a symmetric address"]);
    run("nothing", &[("ROCSHMEM_CHECK", "2")]).expect(1, &["shmem_init: ROCSHMEM_CHECK=\"2\" is not valid"]);
}

#[test]
fn a_forked_child_that_makes_a_call_ends_alone() {
    run("child", &[]).expect(0, &["PE 1: shmem_long_p: this process is a forked child", "PE 1 passed"]);
}

#[test]
fn a_forked_child_neither_frees_its_parents_memory_nor_hides_its_death() {
    run("child with an exit handler", &[]).expect(0, &["PE 1 passed"]);
    run("child that outlives it", &[]).expect(1, &["PE 1 died or left without calling finalize"]);
}

#[test]
fn a_quiet_on_the_invalid_context_does_nothing() {
    run("quiet on no context", &[]).expect(0, &["PE 1 passed"]);
}

#[test]
fn global_exit_ends_a_pe_that_is_blocked_in_a_read() {
    run("global exit 0 while others are reading", &[]).expect(0, &["PE 1 has output"]);
}

#[test]
fn global_exit_ends_every_pe_and_flushes_its_output() {
    let flushed = ["PE 0 has output", "PE 1 has output", "PE 2 has output"];
    for (case, status) in [("global exit 3", 3), ("global exit 0 while others are busy", 0)] {
        let outcome = run(case, &[]);
        outcome.expect(status, &flushed);
        assert_eq!(outcome.text.lines().count(), flushed.len(), "{}", outcome.text);
    }
}

#[cfg(feature = "mpi")]
#[test]
fn a_job_under_mpirun_ends_in_the_same_ways() {
    for launch in [crate::mpirun, crate::on_two_nodes] {
        let run = |case| Outcome::of(launch(3, &MISTAKES).arg(case));
        run("global exit 3").expect(3, &["PE 1 has output"]);
        run("global exit 0 while others are busy").expect(0, &["PE 1 has output", "PE 2 has output"]);
        run("no finalize").expect(0, &["PE 2: exit: the program ended without shmem_finalize"]);
        run("early exit").expect(1, &["PE 1 died or left without calling finalize"]);
    }
}

#[test]
fn a_pe_that_exits_early_fails_the_job() {
    run("early exit", &[]).expect(1, &["shmem_barrier_all: ", "PE 1 died or left without calling finalize"]);
    run("exit 4 while others are busy", &[]).expect(4, &["PE 1: exit: the program ended with status 4"]);
    run("early exit after start_pes", &[]).expect(1, &["PE 1: exit: PE 0 called barrier_all"]);
}

#[test]
fn a_job_in_which_no_pe_finalizes_succeeds_with_a_warning() {
    run("no finalize", &[]).expect(0, &["PE 2: exit: the program ended without shmem_finalize"]);
    let outcome = run("finalize at exit", &[]);
    assert!(outcome.status == 0 && !outcome.text.contains("exit:"), "{outcome:?}");
}

#[test]
fn the_standards_variables_work_under_both_names() {
    for prefix in ["SHMEM", "SMA"] {
        let with = |case, name, value| run(case, &[(&format!("{prefix}_{name}"), value)]);
        with("nothing", "VERSION", "").expect(0, &["OpenSHMEM 1.6"]);
        with("nothing", "INFO", "1").expect(0, &["SHMEM_SYMMETRIC_SIZE "]);
        with("nothing", "DEBUG", "1").expect(0, &["PE 2: shmem_init: process "]);
        with("whole heap", "SYMMETRIC_SIZE", "1.001m").expect(0, &["returning NULL: the symmetric heap is exhausted"]);
        with("nothing", "SYMMETRIC_SIZE", "lots").expect(1, &["_SYMMETRIC_SIZE=\"lots\" is not valid"]);
    }
}

#[test]
fn different_executables_share_the_heap_but_not_their_variables() {
    let other = compile("mistakes-optimized", "cc", "mistakes.c", &["-O1", "-w"]);
    let choose = r#"if [ "$ROCSHMEM_PE" = 1 ]; then exec "$1" "$3"; else exec "$2" "$3"; fi"#;
    let run = |case| Outcome::of(oshrun(3, "sh").args(["-c", choose, "sh"]).args([&other, &*MISTAKES]).arg(case));
    run("past an allocation").expect(0, &["PE 1 passed"]);
    run("free lock").expect(1, &["is not a symmetric address", "the same executable on every PE"]);
}
