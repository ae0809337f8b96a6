//! Commands with their bindings made, ready to be encoded any number of times.

use std::ops::Range;

use wgpu::Buffer;

use super::super::{Command, Outcome, own};
use super::{Gpu, Program};

#[derive(Clone)]
pub(super) enum Step {
    Zero { buffer: Buffer, bytes: Range<u64> },
    Copy { from: (Buffer, u64), to: (Buffer, u64), len: u64 },
    Launch { pipeline: wgpu::ComputePipeline, bindings: wgpu::BindGroup, groups: u32 },
}

/// The words of several launches, and the uniform buffer that they are bound in.
pub(super) struct Words {
    buffer: Buffer,
    unsent: Vec<u8>,
}

impl Words {
    pub fn new(gpu: &Gpu, bytes: u64) -> Outcome<Self> {
        let buffer = gpu.buffer(bytes, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST)?;
        Ok(Self { buffer, unsent: Vec::new() })
    }

    pub fn needed(gpu: &Gpu, command: &Command) -> u64 {
        match command {
            Command::Launch { words, .. } => (4 * words.len()).next_multiple_of(gpu.word_alignment) as u64,
            _ => 0,
        }
    }

    pub fn room(&self) -> u64 {
        self.buffer.size().saturating_sub(self.unsent.len() as u64)
    }

    /// The write lands after every earlier submission and before the next, so the buffer can be reused at once.
    pub fn send(&mut self, gpu: &Gpu) {
        if !self.unsent.is_empty() {
            gpu.queue.write_buffer(&self.buffer, 0, &self.unsent);
            self.unsent.clear();
        }
    }

    fn bind(&mut self, gpu: &Gpu, words: &[u32]) -> wgpu::BindingResource<'_> {
        let offset = self.unsent.len() as u64;
        self.unsent.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        self.unsent.resize(self.unsent.len().next_multiple_of(gpu.word_alignment), 0);
        let size = wgpu::BufferSize::new(4 * words.len() as u64);
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.buffer, offset, size })
    }
}

impl Step {
    pub fn new(gpu: &Gpu, command: &Command, uniform: &mut Words) -> Outcome<Self> {
        Ok(match command {
            Command::Zero { block, bytes } => {
                Self::Zero { buffer: own::<Buffer>(&**block).clone(), bytes: bytes.clone() }
            }
            Command::Copy { whole, within, bytes, back } => {
                let whole = (own::<Buffer>(&**whole).clone(), 0);
                let within = (own::<Buffer>(&**within).clone(), bytes.start);
                let (from, to) = if *back { (within, whole) } else { (whole, within) };
                Self::Copy { from, to, len: bytes.end - bytes.start }
            }
            Command::Launch { program, groups, words, blocks } => {
                let Program { pipeline, layout } = own(&**program);
                let blocks = blocks.iter().map(|block| own::<Buffer>(&**block).as_entire_binding());
                let entries: Vec<_> = (0..)
                    .zip([uniform.bind(gpu, words)].into_iter().chain(blocks))
                    .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
                    .collect();
                let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
                let bindings = gpu.checked(|| gpu.device.create_bind_group(&descriptor))?;
                Self::Launch { pipeline: pipeline.clone(), bindings, groups: *groups }
            }
        })
    }
}

pub(super) fn encode(gpu: &Gpu, steps: &[Step]) -> wgpu::CommandBuffer {
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    // Neighbouring launches share a pass, in which wgpu still puts barriers between them.
    for run in steps.chunk_by(|a, b| matches!((a, b), (Step::Launch { .. }, Step::Launch { .. }))) {
        match &run[0] {
            Step::Zero { buffer, bytes } => {
                encoder.clear_buffer(buffer, bytes.start, Some(bytes.end - bytes.start))
            }
            Step::Copy { from, to, len } => encoder.copy_buffer_to_buffer(&from.0, from.1, &to.0, to.1, *len),
            Step::Launch { .. } => {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                for step in run {
                    let Step::Launch { pipeline, bindings, groups } = step else { unreachable!() };
                    pass.set_pipeline(pipeline);
                    pass.set_bind_group(0, bindings, &[]);
                    pass.dispatch_workgroups(*groups, 1, 1);
                }
            }
        }
    }
    encoder.finish()
}
