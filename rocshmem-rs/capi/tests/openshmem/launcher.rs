//! `oshrun`.

use crate::support::{Outcome, limited};

fn oshrun(options: &str, program: &[&str]) -> Outcome {
    Outcome::of(limited(env!("CARGO_BIN_EXE_oshrun")).args(options.split_whitespace()).args(program))
}

#[test]
fn it_takes_the_usual_spellings_and_leaves_the_programs_arguments_alone() {
    let program = ["sh", "-c", r#"echo "$ROCSHMEM_PE of $ROCSHMEM_N_PES: $0|$1|$2""#, "-np", "two words", "--help"];
    for options in ["-np 3", "-n 3", "-n3", "-N 3", "--np=3", "--np 3 --", "-oversubscribe --allow-run-as-root -c 3"] {
        oshrun(options, &program).expect(0, &["0 of 3: -np|two words|--help", "2 of 3"]);
    }
    oshrun("-x A=b=c -x HOME -np 1", &["printenv", "A"]).expect(0, &["b=c"]);
}

#[test]
fn it_says_what_is_wrong() {
    oshrun("-np 2 ./no-such-program", &[]).expect(1, &["./no-such-program", "No such file"]);
    oshrun("-np 0 true", &[]).expect(1, &["1 to 1024 PEs, not 0"]);
    oshrun("-np many true", &[]).expect(2, &["invalid value 'many'"]);
    oshrun("--hostfile hosts true", &[]).expect(2, &["unexpected argument '--hostfile'"]);
}
