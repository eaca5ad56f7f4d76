//! AMD's HIP runtime.
//!
//! hip-sys was generated from ROCm 5. Where ROCm 6 changed a value, this module says so and avoids the binding.

mod calls;
mod event;

use std::ffi::{CStr, c_char};

use hip_sys::hiprt::{self as sys, hipError_t};

use super::gpu::driver::{Driver, Facts, Opener, Result, Vendor};
use crate::config::Backend;
use crate::error::ErrorKind;

/// `hipIpcMemLazyEnablePeerAccess`, the only flag that `hipIpcOpenMemHandle` takes. It was 0 in ROCm 5.
const LAZY_PEER_ACCESS: u32 = 1;

/// Calls a HIP function, and turns its status into an error that names it. With `=>`, it returns
/// what the function writes through its first argument.
macro_rules! hip {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::hip::check(stringify!($function), hip_sys::hiprt::$function($($argument),*))
    };
    (=> $function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::zeroed();
        hip!($function(&raw mut out, $($argument),*)).map(|()| out)
    }};
}
use hip;

fn check(function: &'static str, status: hipError_t) -> Result<()> {
    if status == hipError_t::hipSuccess {
        return Ok(());
    }
    // SAFETY: every status has a static name. The program's next look at the last error must not find this one.
    let name = unsafe {
        sys::hipGetLastError();
        CStr::from_ptr(sys::hipGetErrorName(status))
    };
    Err(ErrorKind::Driver { function, name: name.to_string_lossy().into(), code: status as u32 })
}

fn text(chars: &[c_char]) -> String {
    chars.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte as u8)).collect()
}

#[derive(Debug)]
pub(super) struct Amd;

// SAFETY (each method): the calls only read, and the library keeps ROCm 5's layout under the name `hipGetDeviceProperties`.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Vendor for Amd {
    fn count(&self) -> Result<usize> {
        let why = match unsafe { hip!(=> hipGetDeviceCount()) } {
            Ok(count @ 1..) => return Ok(count as usize),
            Ok(_) => String::new(),
            Err(kind) => format!(" ({kind})"),
        };
        Err(ErrorKind::Unavailable(format!(
            "the hip back end is not available: no AMD GPU is visible{why}; use cpu or sim"
        )))
    }

    fn current(&self) -> Option<usize> {
        unsafe { hip!(=> hipGetDevice()) }.ok().map(|ordinal| ordinal as usize)
    }

    fn open(&self, ordinal: usize) -> Result<Box<dyn Driver>> {
        let atomics = sys::hipDeviceAttribute_t::hipDeviceAttributeHostNativeAtomicSupported;
        let properties = unsafe { hip!(=> hipGetDeviceProperties(ordinal as i32)) }?;
        // Features follow the name, as in `gfx942:sramecc+:xnack-`.
        let architecture: String = text(&properties.gcnArchName).split(':').take(1).collect();
        let facts = Facts {
            backend: Backend::Hip,
            name: format!("{} ({architecture})", text(&properties.name)),
            ordinal,
            id: id_of(ordinal as i32)?,
            memory: properties.totalGlobalMem,
            multiprocessors: properties.multiProcessorCount as u32,
            wave_size: properties.warpSize as u32,
            host_atomics: unsafe { hip!(=> hipDeviceGetAttribute(atomics, ordinal as i32)) }? != 0,
        };
        Ok(Box::new(Hip { ordinal: ordinal as i32, architecture, facts }))
    }
}

/// A GPU's PCI address, such as `0000:c1:00.0`. Not every AMD GPU has a UUID.
fn id_of(ordinal: i32) -> Result<[u64; 2]> {
    let mut address = [0; 16];
    // SAFETY: the length is the buffer's.
    unsafe { hip!(hipDeviceGetPCIBusId(address.as_mut_ptr(), address.len() as i32, ordinal)) }?;
    Ok(bytemuck::cast(address))
}

struct Hip {
    ordinal: i32,
    architecture: String,
    facts: Facts,
}

impl Hip {
    /// The visible GPU with this `id`.
    fn find(id: [u64; 2]) -> Result<Option<i32>> {
        for ordinal in 0..Amd.count()? as i32 {
            if id_of(ordinal)? == id {
                return Ok(Some(ordinal));
            }
        }
        Ok(None)
    }
}

// SAFETY (each method): the caller vouches for the address or the handle.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Opener for Hip {
    fn allocate(&self, bytes: usize) -> Result<usize> {
        Ok(unsafe { hip!(=> hipExtMallocWithFlags(bytes, sys::hipDeviceMallocFinegrained)) }? as usize)
    }

    unsafe fn export(&self, addr: usize) -> Result<[u8; 64]> {
        Ok(bytemuck::cast(unsafe { hip!(=> hipIpcGetMemHandle(addr as _)) }?.reserved))
    }

    unsafe fn open(&self, handle: [u8; 64]) -> Result<usize> {
        let handle = sys::hipIpcMemHandle_t { reserved: bytemuck::cast(handle) };
        Ok(unsafe { hip!(=> hipIpcOpenMemHandle(handle, LAZY_PEER_ACCESS)) }? as usize)
    }
}
