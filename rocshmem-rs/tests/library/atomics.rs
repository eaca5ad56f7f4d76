use rocshmem::Lock;

use crate::*;

#[test]
fn every_form_changes_the_word_and_returns_all_its_bits() {
    on_host(2, |world| {
        let (pe, big) = (world.next_pe(), 0x8765_4321_0000_0010_u64);
        let (word, old) = (world.alloc_from(&[big])?, world.alloc_zeroed::<u64>(12)?);
        assert_eq!(world.g(&word, pe)?, big);
        world.fetch_nbi(old.at(0), &word, pe)?;
        world.fetch_inc_nbi(old.at(1), &word, pe)?;
        world.fetch_add_nbi(old.at(2), &word, 1 << 40, pe)?;
        world.swap_nbi(old.at(3), &word, 0b1100, pe)?;
        world.fetch_and_nbi(old.at(4), &word, 0b0110, pe)?;
        world.fetch_or_nbi(old.at(5), &word, 0b0101, pe)?;
        world.fetch_xor_nbi(old.at(6), &word, 0b0011, pe)?;
        world.compare_swap_nbi(old.at(7), &word, 7, 99, pe)?;
        world.compare_swap_nbi(old.at(8), &word, 6, big, pe)?;
        world.fetch_min_nbi(old.at(9), &word, 3, pe)?;
        world.fetch_max_nbi(old.at(10), &word, big, pe)?;
        assert_fails(world.fetch_add_nbi(old.at(12), &word, 1, pe), "out of bounds");
        world.fetch_nbi(old.at(11), &word, pe)?;
        world.quiet()?;
        assert_eq!(old.to_vec()?, [big, big, big + 1, big + 1 + (1 << 40), 12, 4, 5, 6, 6, big, 3, big]);
        Ok(())
    });
}

#[test]
fn signs_floats_and_neighbours_are_respected() {
    on_host(1, |world| {
        let ints = world.alloc_from(&[-1i32, -1, -1])?;
        world.inc(ints.at(1), 0)?;
        world.min(ints.at(1), -7, 0)?;
        assert_eq!(world.fetch_max(ints.at(1), 5, 0)?, -7);
        assert_eq!(ints.to_vec()?, [-1, 5, -1]);

        let reals = world.alloc_from(&[0.1f64, f64::NAN])?;
        assert_eq!(world.fetch_add(&reals, 0.2, 0)?, 0.1);
        world.max(&reals, f64::NAN, 0)?;
        world.min(reals.at(1), -2.5, 0)?;
        world.min(reals.at(1), -1.0, 0)?;
        assert_eq!(reals.to_vec()?, [0.1 + 0.2, -2.5]);
        Ok(())
    });
}

#[test]
fn a_misaligned_atomic_cannot_be_made() {
    on_host(1, |world| {
        let bytes = world.alloc::<u8>(16)?;
        assert_fails(bytes.slice(4..12)?.cast::<u64>().map_err(Into::into), "4 bytes past a multiple of 8");
        assert_fails(bytes.slice(..12)?.cast::<u64>().map_err(Into::into), "12 is not a multiple of 8");
        Ok(())
    });
}

#[test]
fn many_host_threads_share_atomics_and_a_lock() {
    on_host(2, |world| {
        let (words, lock) = (world.alloc_zeroed::<u64>(2)?, world.alloc_zeroed::<Lock>(1)?);
        std::thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    for round in 0..200 {
                        world.inc(words.at(0), 1).unwrap();
                        if round % 2 == 0 || !world.try_lock(&lock).unwrap() {
                            world.set_lock(&lock).unwrap();
                        }
                        world.p(words.at(1), world.g(words.at(1), 1).unwrap() + 1, 1).unwrap();
                        world.clear_lock(&lock).unwrap();
                    }
                });
            }
        });
        world.barrier_all()?;
        assert_eq!((world.g(words.at(0), 1)?, world.g(words.at(1), 1)?), (2400, 2400));
        Ok(())
    });
}

#[test]
fn a_lock_is_the_same_on_every_team_and_a_free_one_cannot_be_cleared() {
    let outcome = host_config().run_threads(2, |world| {
        let (lock, backwards) = (world.alloc_zeroed::<Lock>(1)?, world.split_strided(1, -1, 2)?.unwrap());
        assert!(world.my_pe() == 1 || world.try_lock(&lock)?);
        world.barrier_all()?;
        assert!(!backwards.try_lock(&lock)?);
        world.barrier_all()?;
        if world.my_pe() == 0 { world.clear_lock(&lock).and_then(|()| world.clear_lock(&lock)) } else { Ok(()) }
    });
    assert_fails(outcome, "clear_lock: the lock is not held");
}
