//! Team management routines.

use std::ffi::{c_int, c_long};

use rocshmem::{ErrorKind, Result, Team};

use crate::handle::{self, Handle};
use crate::routine::Routine;

const NUM_CONTEXTS: c_long = 1;

/// A `shmem_team_config_t`.
#[repr(C)]
struct TeamConfig {
    num_contexts: c_int,
}

/// The number of contexts that a split asks for. Any number can be made, so it is only kept for the query.
fn num_contexts(routine: Routine, config: Option<&TeamConfig>, mask: c_long) -> c_int {
    if mask & NUM_CONTEXTS == 0 { 0 } else { routine.required("config", config).num_contexts }
}

/// What `split` makes of `parent`, or `None` where the specification has the routine return nonzero.
fn split<T>(routine: Routine, parent: Handle, split: impl FnOnce(&Team) -> Result<T>) -> Option<T> {
    let world = &routine.session().world;
    let parent = match &handle::entry(routine, parent.valid()?).split {
        Some(team) => team,
        None if parent == Handle::SHARED => world.shared(),
        None => world,
    };
    match split(parent) {
        Err(error) if matches!(error.kind(), ErrorKind::Invalid(_) | ErrorKind::TooManyTeams) => None,
        outcome => Some(routine.check(outcome)),
    }
}

fn enter(team: Option<Team>, num_contexts: c_int) -> Handle {
    team.map_or(Handle::INVALID, |team| handle::insert(team, num_contexts))
}

export! {
    fn "shmem_team_my_pe"(routine, team: Handle) -> c_int {
        team.valid().map_or(-1, |team| routine.on(team).my_pe() as c_int)
    }

    fn "shmem_team_n_pes"(routine, team: Handle) -> c_int {
        team.valid().map_or(-1, |team| routine.on(team).n_pes() as c_int)
    }

    fn "shmem_team_get_config"(routine, team: Handle, mask: c_long, config: Option<&mut TeamConfig>) -> c_int {
        let Some(team) = team.valid() else { return 1 };
        let entry = handle::entry(routine, team);
        if mask & NUM_CONTEXTS != 0 {
            routine.required("config", config).num_contexts = entry.num_contexts;
        }
        0
    }

    fn "shmem_team_translate_pe"(routine, from: Handle, pe: c_int, to: Handle) -> c_int {
        let Some((from, to)) = from.valid().zip(to.valid()) else { return -1 };
        routine.on(from).translate_pe(pe as usize, routine.on(to).team()).map_or(-1, |pe| pe as c_int)
    }

    fn "shmem_team_split_strided"(
        routine,
        parent: Handle,
        start: c_int,
        stride: c_int,
        size: c_int,
        config: Option<&TeamConfig>,
        mask: c_long,
        new_team: Option<&mut Handle>,
    ) -> c_int {
        let made = split(routine, parent, |team| team.split_strided(start as usize, stride as isize, size as usize));
        let failed = made.is_none();
        *routine.required("new_team", new_team) = enter(made.flatten(), num_contexts(routine, config, mask));
        failed.into()
    }

    fn "shmem_team_split_2d"(
        routine,
        parent: Handle,
        xrange: c_int,
        x_config: Option<&TeamConfig>,
        x_mask: c_long,
        x_team: Option<&mut Handle>,
        y_config: Option<&TeamConfig>,
        y_mask: c_long,
        y_team: Option<&mut Handle>,
    ) -> c_int {
        let (row, column) = split(routine, parent, |team| team.split_2d(xrange.max(0) as usize)).unzip();
        let failed = row.is_none();
        *routine.required("xaxis_team", x_team) = enter(row, num_contexts(routine, x_config, x_mask));
        *routine.required("yaxis_team", y_team) = enter(column, num_contexts(routine, y_config, y_mask));
        failed.into()
    }

    fn "shmem_team_destroy"(routine, team: Handle) {
        let Some(team) = team.valid() else { return };
        let entry = handle::entry(routine, team);
        if entry.split.is_none() {
            routine.fail("a predefined team cannot be destroyed");
        }
        // Its contexts go with it.
        routine.check(entry.context.quiet());
        handle::remove(team);
    }
}
