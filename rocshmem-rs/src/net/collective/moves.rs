//! A leader's part in the collectives that move data.
//!
//! Each function needs members that wait, with valid jobs of one signature.
#![allow(clippy::missing_safety_doc)]

use rocshmem_core::Span;
use rocshmem_core::backend::{Alltoalls, EVERY_PE, Gather, Local, Rows, StridedTransfer, Varied};

use super::leaders::{Leaders, pack, unpack};
use super::{Member, parts};
use crate::error::Result;
use crate::net::bytes::Bytes;

/// Given each member's block for each PE of the team, returns each member's block from each PE.
/// Blocks have `bytes` each, if that is known.
fn transpose(leaders: &Leaders<'_>, sent: &[Vec<&[u8]>], bytes: Option<usize>) -> Result<Vec<Vec<Bytes>>> {
    let for_node =
        |node: &std::ops::Range<usize>| pack(node.clone().flat_map(|to| sent.iter().map(move |blocks| blocks[to])));
    let width = leaders.team.n_pes as usize / leaders.nodes.len();
    let arrived = leaders.alltoall(leaders.nodes.iter().map(for_node).collect(), bytes.unwrap_or(0) * width * width)?;
    let mut received = vec![Vec::new(); sent.len()];
    for (index, (node, packed)) in leaders.nodes.iter().zip(&arrived).enumerate() {
        let sized = |blocks: &Vec<&[u8]>| blocks.iter().all(|block| bytes.is_none_or(|bytes| block.len() == bytes));
        let blocks = unpack(packed, sent.len() * node.len()).filter(sized).ok_or_else(|| leaders.garbled(index))?;
        for (received, blocks) in received.iter_mut().zip(blocks.chunks(node.len())) {
            received.extend(blocks.iter().map(|&block| Bytes::from(block)));
        }
    }
    Ok(received)
}

/// An all-to-all of equal blocks, between each member's destination and source.
unsafe fn exchange<J>(leaders: &Leaders<'_>, members: &[Member<'_, J>], sides: impl Fn(&J) -> [Rows; 2]) -> Result<()> {
    let (pe, call, n_pes) = (leaders.pe, leaders.call, leaders.team.n_pes as usize);
    // SAFETY: the rows are the jobs'.
    unsafe {
        let sources = members
            .iter()
            .map(|member| member.side(sides(&member.job)[1]).read(pe, call))
            .collect::<Result<Vec<_>>>()?;
        let bytes = sources[0].len() / n_pes;
        let sent: Vec<_> = sources.iter().map(|source| source.chunks(bytes).collect()).collect();
        let mut received = members.iter().zip(transpose(leaders, &sent, Some(bytes))?);
        received.try_for_each(|(member, blocks)| {
            member.side(sides(&member.job)[0]).write(pe, call, &Bytes::concat(&blocks))
        })
    }
}

pub(super) unsafe fn gather(leaders: &Leaders<'_>, members: &[Member<'_, Gather>]) -> Result<()> {
    let (first, n_pes) = (members[0].job, leaders.team.n_pes as usize);
    let count = if first.root == EVERY_PE { n_pes } else { 1 };
    // SAFETY: the rows are the jobs', and `all` has the length that they expect.
    parts(first.bytes, count).try_for_each(|(start, block)| unsafe {
        let rows = |addr| Rows { addr: addr + start, block, count, stride: first.bytes };
        if first.src_step != 0 {
            return exchange(leaders, members, |job| [rows(job.dst), rows(job.src)]);
        }
        let bytes_of = |pe: usize| first.block_from(pe as u32).bytes.min(block);
        let own = members.iter().map(|member| member.read(member.job.src + start, bytes_of(member.number)));
        let all = leaders.allgather(Bytes::concat(&own.collect::<Result<Vec<_>>>()?))?;
        let expected = leaders.nodes.iter().map(|node| node.clone().map(bytes_of).sum::<usize>());
        if let Some(node) = expected.zip(&all).position(|(bytes, block)| block.len() != bytes) {
            return Err(leaders.garbled(node));
        }
        let all = Bytes::concat(&all);
        members.iter().try_for_each(|member| member.side(rows(member.job.dst)).write(leaders.pe, leaders.call, &all))
    })
}

/// The whole destination and source, unless they are empty.
fn strided_sides(Alltoalls { team, dst, src, shape, .. }: Alltoalls) -> Option<[Rows; 2]> {
    let block = StridedTransfer { dst: Local::heap(dst, 0), src: Local::heap(src, 0), shape }.plane(0)?;
    Some(block.map(|rows| Rows { count: rows.count * team.n_pes as usize, ..rows }))
}

pub(super) unsafe fn alltoalls(leaders: &Leaders<'_>, members: &[Member<'_, Alltoalls>]) -> Result<()> {
    if strided_sides(members[0].job).is_none() {
        return leaders.allgather(Bytes::default()).map(drop);
    }
    // SAFETY: the caller's promise.
    unsafe { exchange(leaders, members, |&job| strided_sides(job).expect("the signatures are equal")) }
}

/// Returns the elements that each member has received.
pub(super) unsafe fn varied(leaders: &Leaders<'_>, members: &[Member<'_, Varied>]) -> Result<Vec<usize>> {
    let (pe, call, unit) = (leaders.pe, leaders.call, members[0].job.unit);
    // SAFETY: the tables are the jobs', and `sent` and `place` check each span.
    unsafe {
        let deliver = |member: &Member<'_, Varied>, span, block: &[u8]| {
            let to = member.job.place(call, span, block.len()).map_err(|fault| pe.fail(fault))?;
            member.write(to.addr, block).map(|()| span.len)
        };
        if members[0].job.sends == 0 {
            let own = members.iter().map(|member| member.read(member.job.src, member.job.src_len * unit));
            let all = Bytes::concat(&leaders.allgather(Bytes::concat(&own.collect::<Result<Vec<_>>>()?))?);
            return members
                .iter()
                .map(|member| deliver(member, Span { start: 0, len: all.len() / unit }, &all))
                .collect();
        }

        let spans = |member: &Member<'_, Varied>, table| {
            member
                .read(table, leaders.team.n_pes as usize * size_of::<Span>())
                .map(|bytes| bytemuck::pod_collect_to_vec::<_, Span>(&bytes))
        };
        let blocks_of = |member: &Member<'_, Varied>| {
            let read = |span| {
                member
                    .job
                    .sent(call, span)
                    .map_err(|fault| pe.fail(fault))
                    .and_then(|from| member.read(from.addr, from.bytes))
            };
            spans(member, member.job.sends)?.into_iter().map(read).collect::<Result<Vec<_>>>()
        };
        let blocks = members.iter().map(blocks_of).collect::<Result<Vec<_>>>()?;
        let sent: Vec<_> = blocks.iter().map(|blocks| blocks.iter().map(Bytes::as_ref).collect()).collect();
        let received = members.iter().zip(transpose(leaders, &sent, None)?).map(|(member, blocks)| {
            spans(member, member.job.receives)?
                .into_iter()
                .zip(blocks)
                .map(|(span, block)| deliver(member, span, &block))
                .sum()
        });
        received.collect()
    }
}
