//! The scenarios. A file holds a kernel and its host side; scenarios that differ only in their
//! arguments share one.

mod atomics;
mod barrier;
mod empty;
mod exchange;
mod lock;
mod message;
mod ping_all;
mod ping_pong;
mod pointer;
mod random_access;
mod reduction;
mod signal;
mod strided;
mod sync;
mod teams;
mod transfer;

#[cfg(target_os = "linux")]
pub const SCENARIOS: &[&crate::host::Scenario] = &[
    &empty::host::EMPTY,
    &ping_pong::host::PING_PONG,
    &ping_all::host::PING_ALL,
    &transfer::host::PRIMITIVE,
    &transfer::host::PRIMITIVE_MR,
    &transfer::host::EXTENDED_PRIMITIVES,
    &transfer::host::WAVE_LEVEL_PRIMITIVES,
    &transfer::host::TEAM_CTX_PRIMITIVE,
    &teams::host::TEAM_CTX_INFRA,
    &strided::host::STRIDED,
    &atomics::host::AMO_STANDARD,
    &atomics::host::AMO_EXTENDED,
    &atomics::host::AMO_BITWISE,
    &lock::host::LOCK,
    &signal::host::SIGNALING_OPERATIONS,
    &message::host::SMALL_MESSAGE,
    &transfer::host::SWARM,
    &random_access::host::RANDOM_ACCESS,
    &pointer::host::SHMEM_PTR,
    &barrier::host::BARRIER_ALL,
    &sync::host::SYNC,
    &exchange::host::TEAM_BROADCAST,
    &reduction::host::TEAM_REDUCTION,
    &exchange::host::TEAM_ALLTOALL,
    &exchange::host::TEAM_FCOLLECT,
];
