//! Vulkan, Metal and DX12 through wgpu. A block is a buffer, and all channels feed the device's one queue.

mod adapter;
mod channel;
mod gpu;
mod step;

use std::sync::Arc;

use wgpu::{BufferBindingType, BufferUsages};

use super::{Block, Channel, Compiled, Driver, Failure, Limits, Outcome, Source};
use gpu::Gpu;

struct Wgpu {
    gpu: Arc<Gpu>,
    info: wgpu::AdapterInfo,
    limits: Limits,
}

struct Program {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

pub(super) fn open() -> Outcome<Box<dyn Driver>> {
    let adapter = adapter::choose()?;
    let limits = adapter::limits(&adapter)?;
    Ok(Box::new(Wgpu { gpu: Arc::new(Gpu::open(&adapter)?), info: adapter.get_info(), limits }))
}

impl Wgpu {
    fn build(&self, source: &Source) -> Outcome<Compiled> {
        let device = &self.gpu.device;
        // A layout derived from the source would leave out the bindings that it never uses.
        let blocks = source.writes.iter().map(|&writes| BufferBindingType::Storage { read_only: !writes });
        let entries: Vec<_> = (0..)
            .zip([BufferBindingType::Uniform].into_iter().chain(blocks))
            .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            })
            .collect();
        let module = self.module(source.text)?;
        let program = self.gpu.checked(|| {
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &entries,
            });
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    label: None,
                    bind_group_layouts: &[Some(&layout)],
                    immediate_size: 0,
                })),
                module: &module,
                entry_point: Some("run"),
                compilation_options: Default::default(),
                cache: None,
            });
            Program { pipeline, layout }
        })?;
        Ok(Arc::new(program))
    }

    fn module(&self, text: &str) -> Outcome<wgpu::ShaderModule> {
        let descriptor =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
        let mut module = None;
        let made =
            self.gpu.checked(|| module.insert(self.gpu.device.create_shader_module(descriptor)).clone());
        match (made, module) {
            // The error itself leaves out what the compiler said.
            (Err(Failure::Other(error)), Some(module)) => {
                let log = pollster::block_on(module.get_compilation_info()).messages;
                Err(Failure::Other(log.iter().fold(error, |error, entry| error + "\n" + &entry.message)))
            }
            (made, _) => made,
        }
    }
}

impl Driver for Wgpu {
    fn name(&self) -> &str {
        &self.info.name
    }

    fn is_software(&self) -> bool {
        self.info.device_type == wgpu::DeviceType::Cpu
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: u64) -> Outcome<Block> {
        if bytes > self.limits.block_bytes {
            return Err(Failure::Other(format!(
                "{} allows {} bytes in one buffer, not {bytes}: split the data, or use another device",
                self.info.name, self.limits.block_bytes
            )));
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(Arc::new(self.gpu.buffer(bytes, usage)?))
    }

    /// The compilers recurse for each level of nesting, in large frames if they are not optimised.
    fn compile(&self, source: &Source) -> Outcome<Compiled> {
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || self.build(source));
            let thread =
                thread.map_err(|error| Failure::Other(format!("no thread to compile on: {error}")))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn channel(&self) -> Outcome<Box<dyn Channel>> {
        Ok(Box::new(channel::Batches::new(self.gpu.clone())?))
    }
}
