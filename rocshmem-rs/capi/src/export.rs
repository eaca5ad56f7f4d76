//! The macros that define exported routines.

/// Exports each routine under the name that its strings spell, and again with a `p` in front for
/// profilers. The first parameter is not one of C's: it receives the [`Routine`](crate::routine::Routine).
///
/// A typed routine should only call a body that all types of its size share. Such a body is
/// `extern "C"`, so that it cannot unwind and the call is a jump.
macro_rules! export {
    ($(fn $($name:literal)+ ($routine:pat $(, $arg:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block)+) => {$(
        const _: () = {
            // The compiler merges the two copies. If one called the other, that would be an indirect jump.
            #[inline(always)]
            #[allow(clippy::too_many_arguments, reason = "the specification sets them")]
            fn body($($arg: $type),*) $(-> $result)? {
                let $routine = $crate::routine::Routine(&concat!($($name),+));
                $body
            }

            #[unsafe(export_name = concat!("p", $($name),+))]
            extern "C" fn shifted($($arg: $type),*) $(-> $result)? {
                body($($arg),*)
            }

            #[unsafe(export_name = concat!($($name),+))]
            extern "C" fn plain($($arg: $type),*) $(-> $result)? {
                body($($arg),*)
            }
        };
    )+};
}

/// Exports each routine after `shmem_` on the default context, and after `shmem_ctx_` with a context
/// of the caller's. The first parameter receives the [`Request`](crate::routine::Request).
macro_rules! export_with_ctx {
    ($(fn $($name:literal)+ ($request:ident $(, $arg:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block)+) => {$(
        export! {
            fn "shmem_" $($name)+ (routine $(, $arg: $type)*) $(-> $result)? {
                let $request = routine.request($crate::handle::Handle::WORLD);
                $body
            }

            fn "shmem_ctx_" $($name)+ (routine, ctx: $crate::handle::Handle $(, $arg: $type)*) $(-> $result)? {
                let $request = routine.request(ctx);
                $body
            }
        }
    )+};
}
