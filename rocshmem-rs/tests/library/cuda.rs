//! cudarc's types and the program's own graphs, on a real NVIDIA GPU.

use rocshmem::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use rocshmem::cudarc::driver::{CudaContext, DevicePtr};
use rocshmem::{Pointer, Strided, Sum};

use crate::*;

fn on_cuda(n_pes: usize, main: impl Fn(&World, &std::sync::Arc<CudaContext>) -> Result<()> + Sync) {
    let context = CudaContext::new(0).unwrap();
    config(Backend::Cuda).device(0).run_threads(n_pes, |world| main(world, &context)).unwrap();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cudarc_memory_and_symmetric_memory_work_in_each_others_calls() {
    on_cuda(1, |world, context| {
        for cuda in [context.default_stream(), context.new_stream().unwrap()] {
            let (stream, buffer) = (world.stream_from_cudarc(&cuda)?, world.alloc::<u8>(100_000)?);
            let (data, mut back) = (pattern(1, 100_000), cuda.alloc_zeros::<u8>(50_000).unwrap());
            stream.put(&buffer, &cuda.clone_htod(&data).unwrap(), 0)?;
            stream.get_strided(&mut back, &buffer, Strided::elements(50_000, 1, 2), 0)?;
            assert!(cuda.clone_dtoh(&back).unwrap().iter().eq(data.iter().step_by(2)));

            let mut view = stream.cuda_view(&buffer)?;
            assert_bytes(&cuda.clone_dtoh(&view).unwrap(), &data, "view");
            cuda.memset_zeros(&mut view).unwrap();
            stream.synchronize()?;
            assert_bytes(&buffer.to_vec()?, &[0; 100_000], "zeroed");

            assert_fails(world.stream()?.put(&buffer, &back, 0), "stream_from_cudarc");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn device_and_pinned_pointers_are_the_local_side_of_host_and_queued_calls() {
    on_cuda(1, |world, context| {
        let (cuda, stream, buffer) = (context.default_stream(), world.stream()?, world.alloc_zeroed::<u32>(4)?);
        let device = cuda.clone_htod(&[1u32, 2]).unwrap();
        cuda.synchronize().unwrap();
        // SAFETY: both allocations outlive the wait for the stream, and the pinned one is written before it is read.
        unsafe {
            let mut pinned = context.alloc_pinned::<u32>(4).unwrap();
            let from = Pointer::new(device.device_ptr(&cuda).0 as *const u32, 2)?;
            world.put_strided(&buffer, from, Strided::elements(2, 2, 1), 0)?;
            stream.put(buffer.slice(2..)?, from, 0)?;
            stream.get(Pointer::new(pinned.as_mut_ptr().unwrap(), 4)?, &buffer, 0)?;
            stream.synchronize()?;
            assert_eq!(pinned.as_slice().unwrap(), [1, 0, 1, 2]);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_graph_that_the_program_captures_replays_correctly() {
    on_cuda(2, |world, context| {
        let (cuda, values) = (context.new_stream().unwrap(), world.alloc_from(&vec![1u32; 100_000])?);
        // SAFETY: the stream and the buffer outlive the graph.
        let stream = unsafe { world.stream_from_raw(cuda.cu_stream().cast()) }?;
        cuda.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
        assert_fails(world.stream_from_cudarc(&cuda)?.barrier(), "use Stream::capture");
        stream.reduce(&values, &values, Sum).and(stream.barrier_all())?;
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = cuda.end_capture(flags).unwrap().unwrap();
        world.gather(())?;
        (0..10).for_each(|_| graph.launch().unwrap());
        stream.synchronize()?;
        assert!(values.to_vec()? == [1024; 100_000]);
        world.gather(()).map(drop)
    });
}
