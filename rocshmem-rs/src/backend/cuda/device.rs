//! The CUDA driver, loaded at run time, and one GPU's primary context.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};

use crate::error::ErrorKind;

pub(super) type Result<T> = std::result::Result<T, ErrorKind>;

/// Calls a driver function, and turns its status into an error that names it.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::device::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(super) use driver;

pub(super) fn check(function: &'static str, status: CUresult) -> Result<()> {
    status.result().map_err(failed(function))
}

pub(super) fn failed(function: &'static str) -> impl Fn(DriverError) -> ErrorKind {
    move |error| {
        let name = error.error_name().map_or("an unknown error".into(), |name| name.to_string_lossy().into());
        ErrorKind::Driver { function, name, code: error.0 as u32 }
    }
}

/// One GPU, through the primary context that the CUDA runtime and other libraries use too.
pub(crate) struct Device {
    handle: sys::CUdevice,
    context: usize,
}

/// Keeps a device's context current on this thread, and then restores the program's.
pub(super) struct Current(std::marker::PhantomData<*const ()>);

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: it pops the context that `enter` pushed on this thread.
        let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

impl Device {
    /// The number of visible GPUs, which is at least 1.
    pub fn count() -> Result<usize> {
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

    /// Opens GPU `ordinal`, or else the one whose turn PE `pe` is.
    pub fn open(ordinal: Option<usize>, pe: usize) -> Result<Self> {
        let count = Self::count()?;
        let ordinal = ordinal.unwrap_or(pe % count);
        if ordinal >= count {
            return Err(ErrorKind::Invalid(format!("there is no GPU {ordinal}; {count} are visible")));
        }
        let handle = result::device::get(ordinal as i32).map_err(failed("cuDeviceGet"))?;
        // SAFETY: the handle is the driver's.
        let context = unsafe { result::primary_ctx::retain(handle) }.map_err(failed("cuDevicePrimaryCtxRetain"))?;
        let device = Self { handle, context: context as usize };
        if device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? < 7
            || device.attribute(Attribute::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)? == 0
        {
            return Err(ErrorKind::Unavailable(format!(
                "{} is older than sm_70 or cannot share its memory; set ROCSHMEM_BACKEND=cpu",
                device.name()?
            )));
        }
        Ok(device)
    }

    pub(super) fn enter(&self) -> Result<Current> {
        // SAFETY: the device holds a reference to the context.
        unsafe { driver!(cuCtxPushCurrent_v2(self.context as sys::CUcontext)) }
            .map(|()| Current(std::marker::PhantomData))
    }

    pub(super) fn attribute(&self, attribute: Attribute) -> Result<u32> {
        // SAFETY: the handle is the driver's.
        let value = unsafe { result::device::get_attribute(self.handle, attribute) };
        Ok(value.map_err(failed("cuDeviceGetAttribute"))? as u32)
    }

    pub(super) fn location(&self) -> sys::CUmemLocation {
        // SAFETY: it is plain data, and the device's number follows the type in every version of it.
        unsafe { std::mem::transmute([sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, self.handle]) }
    }

    pub(super) fn name(&self) -> Result<String> {
        result::device::get_name(self.handle).map_err(failed("cuDeviceGetName"))
    }

    pub(super) fn memory_bytes(&self) -> Result<usize> {
        // SAFETY: the handle is the driver's.
        unsafe { result::device::total_mem(self.handle) }.map_err(failed("cuDeviceTotalMem"))
    }

    pub(super) fn uuid(&self) -> Result<[u64; 2]> {
        uuid_of(self.handle)
    }

    /// Refuses a peer GPU on which this one's atomics would not be atomic.
    pub(super) fn check_peer(&self, pe: usize, uuid: [u64; 2]) -> Result<()> {
        for ordinal in 0..Self::count()? {
            let peer = result::device::get(ordinal as i32).map_err(failed("cuDeviceGet"))?;
            if uuid_of(peer)? != uuid {
                continue;
            }
            let (mut native, attribute) =
                (1, sys::CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
            if peer != self.handle {
                // SAFETY: both handles are the driver's.
                unsafe { driver!(cuDeviceGetP2PAttribute(&mut native, attribute, self.handle, peer)) }?;
            }
            if native != 0 {
                return Ok(());
            }
            return Err(ErrorKind::Unavailable(format!(
                "this GPU has no native atomics on PE {pe}'s GPU; they need NVLink"
            )));
        }
        Err(ErrorKind::Unavailable(format!(
            "PE {pe}'s GPU is hidden from this PE; give all PEs the same CUDA_VISIBLE_DEVICES"
        )))
    }
}

fn uuid_of(handle: sys::CUdevice) -> Result<[u64; 2]> {
    Ok(bytemuck::cast(result::device::get_uuid(handle).map_err(failed("cuDeviceGetUuid"))?.bytes))
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: it gives back the reference that `open` took.
        let _ = unsafe { result::primary_ctx::release(self.handle) };
    }
}
