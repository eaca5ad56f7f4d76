//! PTX that is loaded on a GPU.

use std::collections::HashMap;
use std::ffi::CString;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUlimit::CU_LIMIT_STACK_SIZE};
use rocshmem_core::Kernel;
use rocshmem_core::backend::{Launch, Members, PARAMETER_WORDS, Status};

use super::device::{Device, Result, driver};
use super::queue::Queue;
use crate::error::ErrorKind;
use crate::module::Grid;

pub(super) struct Program {
    device: Arc<Device>,
    module: usize,
    functions: HashMap<String, usize>,
}

impl Program {
    /// Loads every kernel now, and makes room for its stack. Left to a kernel's first launch,
    /// either would wait for running kernels, which may be waiting for that one.
    pub fn load(device: &Arc<Device>, queue: &Queue<'_>, ptx: &str, status: Status) -> Result<Self> {
        let text = |text: &str| CString::new(text).map_err(|_| ErrorKind::Invalid("the image is not PTX".into()));
        let (mut module, mut global, mut bytes) = (null_mut(), 0, 0);
        // SAFETY: the strings end in NUL, and each function comes from the module.
        unsafe {
            driver!(cuModuleLoadData(&mut module, text(ptx)?.as_ptr().cast()))?;
            let mut program = Self { device: device.clone(), module: module as usize, functions: HashMap::new() };
            for name in ptx.lines().filter_map(|line| line.strip_prefix(".visible .entry ")?.split('(').next()) {
                let (mut function, mut stack, mut limit) = (null_mut(), 0, 0);
                driver!(cuModuleGetFunction(&mut function, module, text(name)?.as_ptr()))?;
                driver!(cuFuncGetAttribute(&mut stack, Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function))?;
                driver!(cuCtxGetLimit(&mut limit, CU_LIMIT_STACK_SIZE))?;
                if stack as usize > limit {
                    driver!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack as usize))?;
                }
                program.functions.insert(name.into(), function as usize);
            }
            driver!(cuModuleGetGlobal_v2(&mut global, &mut bytes, module, c"ROCSHMEM_STATUS".as_ptr()))?;
            queue.copy(global as usize, &raw const status as usize, size_of::<Status>().min(bytes))?;
            Ok(program)
        }
    }

    fn function(&self, name: &str) -> Result<sys::CUfunction> {
        let function = self.functions.get(name).map(|&function| function as sys::CUfunction);
        function.ok_or_else(|| ErrorKind::Invalid(format!("the image has no kernel {name}")))
    }

    /// The workgroups of `threads` threads that one multiprocessor runs at once; at least 1.
    pub fn occupancy(&self, name: &str, threads: u32) -> Result<u32> {
        let (_current, function, mut each) = (self.device.enter()?, self.function(name)?, 0);
        // SAFETY: the function is loaded.
        unsafe { driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut each, function, threads as i32, 0)) }?;
        if each == 0 {
            return Err(ErrorKind::Invalid(format!(
                "kernel {name} uses too many registers for workgroups of {threads} threads"
            )));
        }
        Ok(each as u32)
    }

    /// # Safety
    /// The program must have been built from `K`'s source, and the launch's addresses must be valid.
    pub unsafe fn enqueue<K: Kernel>(
        &self,
        queue: &Queue<'_>,
        world: Members,
        Grid { workgroups, threads }: Grid,
        kernel: K,
    ) -> Result<()> {
        let mut words = [MaybeUninit::<u128>::zeroed(); PARAMETER_WORDS];
        const { assert!(size_of::<Launch<K>>() <= 16 * PARAMETER_WORDS) };
        let (function, launch) = (self.function(K::NAME)?, Launch { world, votes: 0, workgroups, threads, kernel });
        // SAFETY: the launch fits in the words, which the driver copies before it returns.
        unsafe {
            words.as_mut_ptr().cast::<Launch<K>>().write_unaligned(launch);
            let mut parameters = words.each_mut().map(|word| word.as_mut_ptr().cast());
            driver!(cuLaunchKernel(
                function,
                workgroups,
                1,
                1,
                threads,
                1,
                1,
                0,
                queue.stream(),
                parameters.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: the module is owned, and every launch of it has ended.
        let _ = unsafe { sys::cuModuleUnload(self.module as sys::CUmodule) };
    }
}
