//! `shmem_tester`.

fn main() -> std::process::ExitCode {
    shmem_tester::main()
}
