use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rocshmem::{Cmp, Except};
use rocshmem_test_kernels::Survey;

use crate::*;

#[test]
fn every_comparison_respects_sign_and_width() {
    macro_rules! check {
        ($world:ident: $($type:ty),+) => {$(
            let edges = [<$type>::MIN, 0, 1, <$type>::MAX / 2 + 1, <$type>::MAX];
            let variables = $world.alloc_from(&edges)?;
            for (index, found) in edges.into_iter().enumerate() {
                for value in edges {
                    let all = [Cmp::Eq, Cmp::Ne, Cmp::Gt, Cmp::Ge, Cmp::Lt, Cmp::Le].map(|cmp| $world.test(variables.at(index), cmp(value)).unwrap());
                    assert_eq!(all, [found == value, found != value, found > value, found >= value, found < value, found <= value]);
                }
            }
        )+};
    }
    on_host(1, |world| {
        check!(world: i8, u16, i32, u32, i64, u64);
        Ok(())
    });
}

#[test]
fn masked_and_empty_sets() {
    on_host(1, |world| {
        let (flags, mut indices) = (world.alloc_from(&[1, 0])?, [9; 2]);
        assert!(world.test_all(Except(&flags, &[0, 1]), Cmp::Eq(1))?);
        assert!(!world.test_all(&flags, Cmp::Eq(1))?);
        assert!(world.test_all(flags.slice(..0)?, Cmp::Eq(1))?);
        world.wait_until_all(Except(&flags, &[1, 1]), Cmp::Eq(5))?;
        assert_eq!(world.wait_until_any(Except(&flags, &[1, 1]), Cmp::Eq(5))?, None);
        assert_eq!(world.wait_until_some(flags.slice(..0)?, Cmp::Eq(5), &mut indices)?, 0);
        assert_eq!((world.wait_until_some(&flags, Cmp::Eq(0), &mut indices)?, indices), (1, [1, 9]));
        assert_fails(world.test_all(Except(&flags, &[0]), Cmp::Eq(1)), "out of bounds");
        assert_fails(world.test_all(&flags, Cmp::Eq(&[1])), "out of bounds");
        assert_fails(world.test_some(&flags, Cmp::Eq(1), &mut [0]), "out of bounds");
        Ok(())
    });
}

#[test]
fn sets_match_a_filter_at_every_scope() {
    let cases =
        cases(120, (select(&EVERYONE[..]), 1..70u32, -4..5i16, vec((-2..2i16, -2..2i16, any::<bool>()), 0..90)));
    with_kernels(1, |world, module| {
        for (who, threads, bias, rows) in &cases {
            let variables = world.alloc_from(&rows.iter().map(|row| row.0).collect::<Vec<_>>())?;
            let values = world.alloc_from(&rows.iter().map(|row| row.1 + bias).collect::<Vec<_>>())?;
            let mask = world.alloc_from(&rows.iter().map(|row| u8::from(row.2) * 4).collect::<Vec<_>>())?;
            let (indices, answers) = (world.alloc(rows.len())?, world.alloc(3)?);
            let task = Survey {
                who: *who,
                team: world.team(),
                variables: variables.sym(),
                mask: mask.sym(),
                values: values.sym(),
                indices: indices.sym(),
                answers: answers.sym(),
            };
            perform(world, module, *who, *threads, task)?;

            let met: Vec<_> =
                (0..rows.len()).filter(|&index| !rows[index].2 && rows[index].0 < rows[index].1 + bias).collect();
            let [all, any, some] = answers.to_vec()?[..] else { unreachable!() };
            assert_eq!(all == 1, met.len() == rows.iter().filter(|row| !row.2).count());
            assert!(met.contains(&(any as usize)) || met.is_empty() && any == u64::MAX);
            assert_eq!(indices.to_vec()?[..some as usize], met);
        }
        Ok(())
    });
}

#[test]
fn blocking_forms_wait_for_a_late_writer() {
    on_host(2, |world| {
        let flags = world.alloc_zeroed::<u64>(3)?;
        if world.my_pe() == 1 {
            return [2, 0, 1].into_iter().try_for_each(|index| {
                std::thread::sleep(Duration::from_millis(20));
                world.set(flags.at(index), 1, 0)
            });
        }
        assert_eq!(world.wait_until_any(Except(&flags, &[1, 1, 0]), Cmp::Ne(0))?, Some(2));
        assert_eq!(world.wait_until_some(Except(&flags, &[0, 1, 1]), Cmp::Ne(0), &mut [0; 3])?, 1);
        world.wait_until_all(&flags, Cmp::Ne(0))?;
        assert_eq!(flags.to_vec()?, [1; 3]);
        Ok(())
    });
}

#[test]
fn repeated_calls_of_any_reach_every_ready_variable() {
    on_host(1, |world| {
        let flags = world.alloc_from(&[1; 4])?;
        let seen = (0..500).map(|_| world.wait_until_any(&flags, Cmp::Eq(1))).collect::<Result<BTreeSet<_>>>()?;
        assert_eq!(seen.len(), 4);
        Ok(())
    });
}
