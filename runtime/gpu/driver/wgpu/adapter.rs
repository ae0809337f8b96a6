//! Picks an adapter, and says what it can do.

use pollster::block_on;
use wgpu::{Adapter, DeviceType, Features, Instance, PowerPreference};

use super::super::{Dialect, Failure, GROUP, Limits, Outcome};

/// The most that the words of one launch, or of one batch, may take.
pub(super) const WORD_BYTES: u64 = 1 << 16;

pub(super) const WANTED: Features =
    Features::SHADER_INT64.union(Features::SHADER_F64).union(Features::SHADER_INT64_ATOMIC_ALL_OPS);

pub(super) fn choose() -> Outcome<Adapter> {
    if Instance::enabled_backend_features().is_empty() {
        return Err(Failure::Other("this platform has no Vulkan, Metal or DX12: use another device".into()));
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // By default a debug build would load the vendor's validation layers. `WGPU_VALIDATION=1` still does.
    descriptor.flags = wgpu::InstanceFlags::empty();
    let instance = Instance::new(descriptor.with_env());
    // wgpu's own reader of this variable panics when nothing matches.
    match std::env::var("WGPU_ADAPTER_NAME") {
        Ok(name) if !name.is_empty() => named(&instance, &name),
        _ => {
            let power_preference = PowerPreference::from_env().unwrap_or(PowerPreference::HighPerformance);
            let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
            block_on(instance.request_adapter(&options)).map_err(|_| none_found())
        }
    }
}

fn named(instance: &Instance, name: &str) -> Outcome<Adapter> {
    let mut adapters = block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
    match names.iter().position(|found| found.to_lowercase().contains(&name.to_lowercase())) {
        Some(at) => Ok(adapters.swap_remove(at)),
        None if names.is_empty() => Err(none_found()),
        None => Err(Failure::Other(format!(
            "WGPU_ADAPTER_NAME is {name:?}, which is part of no adapter's name: unset it, or pick from {names:?}"
        ))),
    }
}

fn none_found() -> Failure {
    let narrowed = match std::env::var("WGPU_BACKEND") {
        Ok(backend) => format!("; WGPU_BACKEND={backend:?} narrowed the search"),
        Err(_) => String::new(),
    };
    Failure::Other(format!(
        "wgpu found no Vulkan, Metal or DX12 adapter: install your GPU's driver, or Mesa's software one \
         (on Debian, `mesa-vulkan-drivers` and `libvulkan1`){narrowed}"
    ))
}

pub(super) fn limits(adapter: &Adapter) -> Outcome<Limits> {
    let (info, limits, features) = (adapter.get_info(), adapter.limits(), adapter.features());
    let threads = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    if threads < GROUP {
        return Err(Failure::Other(format!(
            "{} runs {threads} threads in a workgroup and fieldloom needs {GROUP}: \
             pick another adapter with WGPU_ADAPTER_NAME",
            info.name
        )));
    }
    // The words take one binding.
    let buffers = limits
        .max_bindings_per_bind_group
        .min(limits.max_buffers_and_acceleration_structures_per_shader_stage);
    let int64 = features.contains(Features::SHADER_INT64);
    Ok(Limits {
        dialect: Dialect::Wgsl,
        int64,
        float64: features.contains(Features::SHADER_F64),
        atomic64: int64 && features.contains(Features::SHADER_INT64_ATOMIC_ALL_OPS),
        blocks: limits.max_storage_buffers_per_shader_stage.min(buffers.saturating_sub(1)) as usize,
        block_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) / 16 * 16,
        words: (limits.max_uniform_buffer_binding_size.min(WORD_BYTES) / 16 * 4) as usize,
        groups: limits.max_compute_workgroups_per_dimension,
        // wgpu does not tell how many cores a device has, so these are guesses.
        fuses: info.device_type != DeviceType::Cpu,
        cuts_loops: info.name.contains("llvmpipe"),
        busy_groups: match info.device_type {
            DeviceType::Cpu => 4 * std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            DeviceType::DiscreteGpu => 1024,
            _ => 256,
        },
    })
}
