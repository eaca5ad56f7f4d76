//! Loads a CUDA module's kernels ahead of their first launches.
//!
//! Left to a launch, the driver's load waits for running kernels, which may be waiting for that very launch.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;

use rocshmem::cudarc::driver::sys::{CUfunction, CUmodule, CUresult, cuFuncGetModule, culib};

/// Loads every kernel of the module that holds `kernel`.
///
/// # Safety
/// It must be a `CUfunction` of the current context.
pub unsafe fn beside(kernel: *mut c_void) {
    let mut module = null_mut();
    // SAFETY: the caller's promise.
    unsafe {
        if cuFuncGetModule(&mut module, kernel.cast()) == CUresult::CUDA_SUCCESS {
            all_of(module.cast());
        }
    }
}

/// Loads every kernel of `module`. One that fails to load says so at its launch. A driver before 12.4
/// cannot list them.
///
/// # Safety
/// It must be a loaded `CUmodule`.
pub unsafe fn all_of(module: *mut c_void) -> Option<()> {
    // SAFETY: the caller's promise, and these are the functions' signatures in cuda.h.
    unsafe {
        let count = culib().get::<unsafe extern "C" fn(&mut c_uint, CUmodule) -> CUresult>(b"cuModuleGetFunctionCount");
        let list = culib()
            .get::<unsafe extern "C" fn(*mut CUfunction, c_uint, CUmodule) -> CUresult>(b"cuModuleEnumerateFunctions");
        let load = culib().get::<unsafe extern "C" fn(CUfunction) -> CUresult>(b"cuFuncLoad").ok()?;
        let mut len = 0;
        count.ok()?(&mut len, module.cast()).result().ok()?;
        let mut kernels = vec![null_mut(); len as usize];
        list.ok()?(kernels.as_mut_ptr(), len, module.cast()).result().ok()?;
        kernels.into_iter().for_each(|kernel| _ = load(kernel));
    }
    Some(())
}
