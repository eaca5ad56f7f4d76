//! NVIDIA's driver, loaded at run time. A GPU is used through its primary context, as the CUDA runtime does.

mod calls;
mod mapper;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};

use super::gpu::driver::{Driver, Facts, Result, Vendor};
use crate::config::Backend;
use crate::error::ErrorKind;

/// Calls a driver function, and turns its status into an error that names it. With `=>`, it
/// returns what the function writes through its first argument.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
    (=> $function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::zeroed();
        driver!($function(&raw mut out, $($argument),*)).map(|()| out)
    }};
}
use driver;

fn check(function: &'static str, status: CUresult) -> Result<()> {
    status.result().map_err(failed(function))
}

fn failed(function: &'static str) -> impl Fn(DriverError) -> ErrorKind {
    move |error| {
        let name = error.error_name().map_or("an unknown error".into(), |name| name.to_string_lossy().into());
        ErrorKind::Driver { function, name, code: error.0 as u32 }
    }
}

#[derive(Debug)]
pub(super) struct Nvidia;

impl Vendor for Nvidia {
    fn count(&self) -> Result<usize> {
        let missing =
            |why: &str| ErrorKind::Unavailable(format!("the cuda back end is not available: {why}; use cpu or sim"));
        // SAFETY: it only tries to load the driver. Any other call would panic without one.
        if !unsafe { sys::is_culib_present() } {
            return Err(missing("no NVIDIA driver (libcuda) was found"));
        }
        result::init().map_err(|error| missing(&failed("cuInit")(error).to_string()))?;
        match result::device::get_count().map_err(failed("cuDeviceGetCount"))? {
            0 => Err(missing("no GPU is visible")),
            count => Ok(count as usize),
        }
    }

    fn current(&self) -> Option<usize> {
        // SAFETY: it only reads, and fails if the thread has no context.
        unsafe { driver!(=> cuCtxGetDevice()) }.ok().map(|ordinal| ordinal as usize)
    }

    fn open(&self, ordinal: usize) -> Result<Box<dyn Driver>> {
        let handle = result::device::get(ordinal as i32).map_err(failed("cuDeviceGet"))?;
        let name = result::device::get_name(handle).map_err(failed("cuDeviceGetName"))?;
        // SAFETY: the handle is the driver's.
        unsafe {
            let attribute = |attribute| driver!(=> cuDeviceGetAttribute(attribute, handle));
            if attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? < 7
                || attribute(Attribute::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)? == 0
            {
                return Err(ErrorKind::Unavailable(format!(
                    "{name} is older than sm_70 or cannot share its memory; set ROCSHMEM_BACKEND=cpu"
                )));
            }
            let facts = Facts {
                backend: Backend::Cuda,
                name,
                ordinal,
                id: uuid_of(handle)?,
                memory: driver!(=> cuDeviceTotalMem_v2(handle))?,
                multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
                wave_size: 32,
                host_atomics: attribute(Attribute::CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)? != 0,
            };
            Ok(Box::new(Cuda { handle, context: driver!(=> cuDevicePrimaryCtxRetain(handle))? as usize, facts }))
        }
    }
}

fn uuid_of(handle: sys::CUdevice) -> Result<[u64; 2]> {
    Ok(bytemuck::cast(result::device::get_uuid(handle).map_err(failed("cuDeviceGetUuid"))?.bytes))
}

struct Cuda {
    handle: sys::CUdevice,
    context: usize,
    facts: Facts,
}

impl Cuda {
    fn location(&self) -> sys::CUmemLocation {
        // SAFETY: it is plain data, and the device's number follows the type in every version of it.
        unsafe { std::mem::transmute([sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, self.handle]) }
    }

    /// The visible GPU with this `id`.
    fn find(id: [u64; 2]) -> Result<Option<sys::CUdevice>> {
        for ordinal in 0..Nvidia.count()? {
            let handle = result::device::get(ordinal as i32).map_err(failed("cuDeviceGet"))?;
            if uuid_of(handle)? == id {
                return Ok(Some(handle));
            }
        }
        Ok(None)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: it gives back the reference that `open` took.
        let _ = unsafe { result::primary_ctx::release(self.handle) };
    }
}
