//! Writes the C++ header's `layout.hpp` from the Rust types, and fails when the checked-in one is stale.

use std::fmt::{Debug, Write};
use std::mem::offset_of;

use rocshmem_core::backend::*;
use rocshmem_core::{Call, Cause, Kind, Op, Reduction};

use super::state::State;

/// A type's name in C++.
trait Named {
    const NAME: &str;
}

macro_rules! named {
    ($($type:ty = $name:expr),+) => {$(
        impl Named for $type {
            const NAME: &str = $name;
        }
    )+};
}
named!(bool = "bool", u16 = "u16", u32 = "u32", i32 = "i32", u64 = "u64", usize = "u64", isize = "i64", Width = "u32");
named!(Action = "Action", Mode = "Mode", Reduction = "Reduction", Local = "Local", Members = "Members");
named!(Ring = "Ring", Status = "Status");

/// The first `W` of a value: the tag of an enum.
fn tag<W: Copy, T>(value: T) -> W {
    assert!(size_of::<W>() <= size_of::<T>());
    // SAFETY: each caller passes an enum whose `repr` names `W`.
    unsafe { std::mem::transmute_copy(&value) }
}

fn enumeration<W: Copy + Debug, T: Debug>(name: &str, values: impl IntoIterator<Item = T>) -> String {
    let mut text = format!("enum class {name} : {} {{\n   ", std::any::type_name::<W>());
    for value in values {
        let shown = format!("{value:?}");
        let name = shown.split(' ').next().unwrap();
        let escape = if ["and", "or", "xor"].contains(&name) { "_" } else { "" };
        let item = format!(" {name}{escape} = {:?},", tag::<W, T>(value));
        let full = text.len() - text.rfind('\n').unwrap() + item.len() > 120;
        write!(text, "{}{item}", if full { "\n   " } else { "" }).unwrap();
    }
    text + "\n};\n"
}

/// A `repr(C)` struct with every field in order, and for a job an example's tag as a `Command`.
macro_rules! structure {
    ($name:ident $(<$generic:ty>)? { $($field:tt $(as $rename:ident)?),* } $(= $example:expr)?) => {{
        type This = $name$(<$generic>)?;
        fn name_of<F: Named>(_: fn(This) -> F) -> &'static str {
            F::NAME
        }
        let _every_field = |This { $($field: _),* }: This| ();
        assert!([0, $(offset_of!(This, $field)),*].is_sorted(), "list the fields of {} in order", stringify!($name));
        let fields: Vec<String> = vec![
            $(format!("static constexpr u32 COMMAND = {}", tag::<u32, Command>($example.into())),)?
            $(format!("{} {}", name_of(|this| this.$field), [$(stringify!($rename),)? stringify!($field)][0]),)*
        ];
        let (name, fields, size) = (stringify!($name), fields.join(";\n    "), size_of::<This>().max(1));
        format!("struct {name} {{\n    {fields};\n}};\nstatic_assert(sizeof({name}) == {size}, \"\");\n")
    }};
}

fn constants() -> String {
    let command = Command::from(Barrier(Members::default()));
    let Command::Barrier(job) = &command else { unreachable!() };
    let action = |action| tag::<u32, Action>(action) as usize;
    let all = [
        ("SCRATCH_LINE", scratch::LINE),
        ("SCRATCH_FAN", scratch::FAN),
        ("SCRATCH_STATE", scratch::STATE),
        ("SCRATCH_LENGTH", scratch::LENGTH),
        ("SCRATCH_ANSWER", scratch::ANSWER),
        ("SCRATCH_MEMBERS", scratch::MEMBERS),
        ("SCRATCH_FLAGS", scratch::FLAGS),
        ("SCRATCH_INBOXES", scratch::INBOXES),
        ("SCRATCH_INBOX_BYTES", scratch::INBOX_BYTES),
        ("SCRATCH_BYTES", scratch::BYTES),
        ("EXCHANGE", EXCHANGE as usize),
        ("DIGEST_FACTOR", DIGEST_FACTOR as usize),
        ("EVERY_PE", EVERY_PE as usize),
        ("GRACE", GRACE as usize),
        ("LONG_WAIT", LONG_WAIT as usize),
        ("NOTE_CALL", offset_of!(Note, call)),
        ("NOTE_WANTED", offset_of!(Note, wanted)),
        ("NOTE_FOUND", offset_of!(Note, found)),
        ("NOTE_WAITED", offset_of!(Note, waited)),
        ("BOARD_FAILED", offset_of!(Board, failed)),
        ("BOARD_GONE", offset_of!(Board, gone)),
        ("BOARD_BYTES", size_of::<Board>()),
        ("RECORD_BYTES", size_of::<Record>()),
        ("FAR_MARK", Far::MARK),
        ("FAR_OFFSET_BITS", Far::OFFSET_BITS as usize),
        ("RING_SLOTS", Ring::SLOTS as usize),
        ("SLOT_BYTES", size_of::<Slot>()),
        ("SLOT_CALL", offset_of!(Slot, call)),
        ("SLOT_VALUE", offset_of!(Slot, value)),
        ("SLOT_LENGTH", offset_of!(Slot, bytes)),
        ("SLOT_BODY", offset_of!(Slot, body)),
        ("PHASE_FREE", phase::FREE as usize),
        ("PHASE_SENT", phase::SENT as usize),
        ("PHASE_ASKED", phase::ASKED as usize),
        ("PHASE_READ", phase::READ as usize),
        ("PHASE_DONE", phase::DONE as usize),
        ("PHASE_LAP", phase::LAP as usize),
        ("ERRAND_ASKED", offset_of!(Errand, asked)),
        ("ERRAND_DONE", offset_of!(Errand, done)),
        ("ERRAND_RESULT", offset_of!(Errand, result)),
        ("ERRAND_ADDRESS", offset_of!(Errand, access.addr)),
        ("ERRAND_VALUE", offset_of!(Errand, access.value)),
        ("ERRAND_ACTION", offset_of!(Errand, access.action)),
        ("ERRAND_WIDTH", offset_of!(Errand, access.width)),
        ("COMMAND_JOB", std::ptr::from_ref(job).addr() - (&raw const command).addr()),
        ("ACTION_LOAD", action(Action::Load)),
        ("ACTION_STORE", action(Action::Store)),
        ("ACTION_MODIFY", action(Action::Modify(Rmw::Add))),
        ("ACTION_SWAP_IF", action(Action::SwapIf(0))),
    ];
    assert!(scratch::MEMBERS + size_of::<Members>() <= scratch::FLAGS);
    let line = |(name, value)| match u32::try_from(value) {
        Ok(_) => format!("constexpr u32 {name} = {value};\n"),
        Err(_) => format!("constexpr u64 {name} = {value:#x};\n"),
    };
    all.map(line).concat()
}

fn header() -> String {
    use Cause::*;
    let (team, local, reduction) = (Members::default(), Local::heap(0, 0), Reduction::new(Kind::F32, Op::Min).unwrap());
    assert_eq!(tag::<[u8; 2], _>(reduction), [Kind::F32 as u8, Op::Min as u8]);
    let calls = (0..).map_while(|number| Some(Call::numbered(number)).filter(|&call| call as u64 == number));
    let causes = [
        BadPe { pe: 0, n_pes: 0 },
        NotSymmetric { addr: 0, bytes: 0 },
        Null,
        BadHandle,
        Lean,
        ThreadLocal,
        BadComparison { given: 0 },
        BadSignal { given: 0 },
        Overlap,
        Misaligned { offset: 0, align: 0 },
        Concurrent,
        TimedOut { wanted: 0, found: 0 },
        Abandoned,
        Gone { pe: 0 },
        JobFailed,
    ];
    let parts = [
        "// Generated from the Rust types by `ROCSHMEM_BLESS=1 cargo test -p rocshmem-capi --lib`. Do not edit.\n\
         #pragma once\n\nnamespace rocshmem {\nnamespace detail {\n"
            .into(),
        format!("constexpr const char *LIBRARY_VERSION = {:?};\n", env!("CARGO_PKG_VERSION")),
        constants(),
        enumeration::<u64, _>("Call", calls),
        enumeration::<u64, _>("Cause", causes),
        enumeration::<u32, _>("Rmw", [Rmw::Swap, Rmw::CompareSwap, Rmw::Add, Rmw::And, Rmw::Or, Rmw::Xor]),
        enumeration::<u8, _>("Kind", Kind::ALL.iter().copied()),
        enumeration::<u8, _>("Op", Op::ALL.iter().copied()),
        format!("enum class Mode : u32 {{ Reduce = {} }};\n", Mode::Reduce as u32),
        "struct Action {\n    u32 tag;\n    u64 operand;\n};\n\nstruct Reduction {\n    Kind kind;\n    Op op;\n};\n"
            .into(),
        structure!(Members { first, step, scratch, my_pe, n_pes, start, stride, small, near_first, near_pes }),
        structure!(Ring { slots, tickets }),
        structure!(Status { board, claim, note, timeout, record, ring }),
        structure!(State { world, status, heap, heap_bytes, team_slots }),
        structure!(Local { addr, bytes, private as is_private }),
        structure!(Transfer { dst, src } = Transfer { dst: local, src: local }),
        structure!(
            Access { addr, value, action, width, fetches } =
                Access { addr: 0, value: 0, action: Action::Load, width: Width::B8, fetches: true }
        ),
        structure!(Notify { addr, value, add, synced } = Notify { addr: 0, value: 0, add: true, synced: true }),
        format!("struct Drain {{\n    static constexpr u32 COMMAND = {};\n}};\n", tag::<u32, Command>(Drain.into())),
        structure!(Barrier { 0 as team } = Barrier(team)),
        structure!(
            Gather { team, dst, src, bytes, src_step, root } =
                Gather { team, dst: 0, src: 0, bytes: 0, src_step: 0, root: 0 }
        ),
        structure!(
            Fold<Reduction> { team, dst, src, bytes, mode, combine } =
                Fold { team, dst: 0, src: 0, bytes: 0, mode: Mode::Reduce, combine: reduction }
        ),
        "}  // namespace detail\n}  // namespace rocshmem\n".into(),
    ];
    parts.join("\n")
}

#[test]
fn the_checked_in_layout_is_current() {
    let (path, header) = (concat!(env!("CARGO_MANIFEST_DIR"), "/include/rocshmem/layout.hpp"), header());
    if std::env::var_os("ROCSHMEM_BLESS").is_some() {
        std::fs::write(path, &header).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == header, "{path} is stale; run this test with ROCSHMEM_BLESS=1");
}
