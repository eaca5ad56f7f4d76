use proptest::collection::vec;
use rocshmem::{ErrorKind, MAX_TEAMS, Sum};

use crate::*;

#[test]
fn a_negative_stride_reverses_the_pes() {
    on_host(4, |world| {
        let team = world.split_strided(3, -1, 4)?.unwrap();
        assert_eq!(team.gather(world.my_pe())?, [3, 2, 1, 0]);
        let mapped = world.signal_word()?;
        let node: Vec<_> = (0..4).filter(|&pe| world.ptr(&mapped, pe).unwrap().is_some()).collect();
        assert_eq!(world.shared().gather(world.my_pe())?, node);
        Ok(())
    });
}

#[test]
fn a_teams_context_counts_its_own_pes_and_holds_no_others() {
    on_host(4, |world| {
        let words = world.alloc_zeroed::<u64>(2)?;
        if let Some(team) = world.split_strided(1, 2, 2)? {
            assert_eq!((team.my_pe(), team.n_pes()), (world.my_pe() / 2, 2));
            team.put(&words, &[5], 1)?;
            team.add(words.at(1), 1, 1)?;
            assert_fails(team.p(&words, 0, 2), "the team has PEs 0 to 1");
            team.sync()?;
        }
        // PEs 0 and 2 wait here, which the team reaches only after its sync.
        world.barrier_all()?;
        assert_eq!(words.to_vec()?, if world.my_pe() == 3 { [5, 2] } else { [0, 0] });
        Ok(())
    });
}

#[test]
fn nested_splits_match_lists_of_pes() {
    let cases = cases(100, vec((0..7usize, -3..4isize, 1..7usize), 1..4));
    on_host(7, |world| {
        for splits in &cases {
            let (mut team, mut list) = (world.split_strided(0, 1, 7)?.unwrap(), (0..7).collect::<Vec<usize>>());
            for &(start, stride, size) in splits {
                let start = start % list.len();
                let indices = (0..size).map_while(|index| start.checked_add_signed(stride * index as isize));
                list = indices
                    .map_while(|index| list.get(index).copied())
                    .take(if stride == 0 { 1 } else { size })
                    .collect();
                let child = team.split_strided(start, stride, list.len())?;
                assert_eq!(child.as_ref().map(|child| child.my_pe()), list.iter().position(|&pe| pe == world.my_pe()));
                // The parent goes first, which its child must not mind.
                team = match child {
                    Some(child) => child,
                    None => break,
                };
                assert_eq!(team.gather(world.my_pe())?, list);
                for pe in 0..9 {
                    assert_eq!(team.translate_pe(pe, world.team()), list.get(pe).copied());
                    assert_eq!(world.translate_pe(pe, team.team()), list.iter().position(|&member| member == pe));
                }
            }
        }
        Ok(())
    });
}

#[test]
fn rows_and_columns_cover_a_ragged_grid() {
    on_host(5, |world| {
        let me = world.my_pe();
        for width in [1, 2, 3, 5, 99] {
            let (row, column) = world.split_2d(width)?;
            assert_eq!(row.gather(me)?, (0..5).filter(|pe| pe / width == me / width).collect::<Vec<_>>());
            assert_eq!(column.gather(me)?, (0..5).filter(|pe| pe % width == me % width).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn bad_splits_fail_on_every_pe() {
    on_host(4, |world| {
        for (start, stride, size) in
            [(4, 1, 1), (0, 1, 5), (0, 1, 0), (3, 3, 3), (1, -1, 3), (0, 0, 2), (1, isize::MAX, 3)]
        {
            assert_fails(world.split_strided(start, stride, size), "do not name distinct PEs");
        }
        assert_fails(world.split_strided(world.my_pe(), 1, 1), "PE 0 has [0, 1, 1], PE 1 has [1, 1, 1]");
        assert_fails(world.split_2d(0), "width");
        Ok(())
    });
}

#[test]
fn the_limit_is_the_same_everywhere_and_slots_are_reused() {
    on_host(3, |world| {
        let mut teams = (0..MAX_TEAMS).map(|_| world.split_strided(0, 1, 2)).collect::<Result<Vec<_>>>()?;
        assert!(matches!(world.split_strided(1, 1, 2).err().unwrap().kind(), ErrorKind::TooManyTeams));
        teams.pop();
        let value = world.alloc::<u64>(1)?;
        for round in 0..1000 {
            if let Some(team) = world.split_strided(round % 2, 1, 2)? {
                value.write(&[round as u64])?;
                team.reduce(&value, &value, Sum)?;
                team.barrier()?;
                assert_eq!(value.to_vec()?, [2 * round as u64]);
            }
        }
        Ok(())
    });
}

#[test]
fn threads_split_and_use_different_teams_at_once() {
    on_host(2, |world| {
        let parents = (0..3)
            .map(|_| Ok((world.split_strided(0, 1, 2)?.unwrap(), world.alloc::<usize>(1)?)))
            .collect::<Result<Vec<_>>>()?;
        std::thread::scope(|scope| {
            for (index, (parent, value)) in parents.iter().enumerate() {
                scope.spawn(move || {
                    for round in 0..50 {
                        let team = parent.split_strided(1, -1, 2).unwrap().unwrap();
                        value.write(&[100 * index + round]).unwrap();
                        team.reduce(value, value, Sum).unwrap();
                        assert_eq!(value.to_vec().unwrap(), [200 * index + 2 * round]);
                    }
                });
            }
        });
        Ok(())
    });
}

#[test]
fn a_clone_of_a_context_keeps_its_teams_slot() {
    on_host(1, |world| {
        let _context: rocshmem::Context<_> = world.split_strided(0, 1, 1)?.unwrap().clone();
        let teams: Vec<_> = std::iter::from_fn(|| world.split_strided(0, 1, 1).ok()).collect();
        assert_eq!(teams.len(), MAX_TEAMS - 1);
        Ok(())
    });
}
