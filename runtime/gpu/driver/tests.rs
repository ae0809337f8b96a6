//! Hand-written programs, run on each driver that opens here.

use std::io::Write;
use std::sync::LazyLock;

use super::*;

/// `out[i] = out[i] * words[0] + from[the mirror of i in its group]`. The third block is never used.
const CUDA: &str = r#"
struct Words { unsigned at[4]; };
extern "C" __global__ void __launch_bounds__(256)
run(Words w, unsigned char* __restrict__ b0, const unsigned char* __restrict__ b1, const unsigned char* b2) {
    __shared__ unsigned tile[256];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, *out = (unsigned*)b0;
    tile[threadIdx.x] = ((const unsigned*)b1)[i];
    __syncthreads();
    out[i] = out[i] * w.at[0] + tile[255 - threadIdx.x];
}"#;
const WGSL: &str = "
@group(0) @binding(0) var<uniform> words: array<vec4<u32>, 1>;
@group(0) @binding(1) var<storage, read_write> b0: array<u32>;
@group(0) @binding(2) var<storage> b1: array<u32>;
@group(0) @binding(3) var<storage> b2: array<u32>;
var<workgroup> tile: array<u32, 256>;
@compute @workgroup_size(256)
fn run(@builtin(global_invocation_id) i: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    tile[thread] = b1[i.x];
    workgroupBarrier();
    b0[i.x] = b0[i.x] * words[0].x + tile[255 - thread];
}";
const LEN: u32 = 2 * GROUP;

static DRIVERS: LazyLock<Vec<Box<dyn Driver>>> = LazyLock::new(|| {
    let required = std::env::var("FIELDLOOM_DEVICE").unwrap_or_default();
    let opened = [("cuda", cuda(0)), ("wgpu", wgpu())].into_iter().filter_map(|(name, driver)| {
        if let Err(failure) = &driver {
            assert!(!required.starts_with(name), "FIELDLOOM_DEVICE is {required}, but: {failure:?}");
            // Not `eprintln!`, which the test harness would hide.
            #[allow(clippy::explicit_write)]
            writeln!(std::io::stderr(), "skipped the {name} driver's tests: {failure:?}").unwrap();
        }
        driver.ok()
    });
    opened.collect()
});

fn drivers() -> impl Iterator<Item = &'static dyn Driver> {
    DRIVERS.iter().map(|driver| &**driver)
}

fn refusal<T>(outcome: Outcome<T>) -> String {
    format!("{:?}", outcome.err().expect("it should have failed"))
}

struct Rig {
    driver: &'static dyn Driver,
    channel: Box<dyn Channel>,
}

impl Rig {
    fn new(driver: &'static dyn Driver) -> Self {
        Self { driver, channel: driver.channel().unwrap() }
    }

    fn block(&mut self, words: impl IntoIterator<Item = u32>) -> Block {
        let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        let block = self.driver.allocate(bytes.len() as u64).unwrap();
        self.channel.upload(&block, 0, &bytes).unwrap();
        block
    }

    fn issue(&mut self, command: Command) {
        // SAFETY: the tests give each command blocks of this driver that are large enough.
        unsafe { self.channel.issue(&command) }.unwrap();
    }

    fn read(&mut self, block: &Block, len: u32) -> Vec<u32> {
        let mut words = vec![0u32; len as usize];
        let part = Part { block, offset: 0, len: 4 * words.len(), to: words.as_mut_ptr().cast() };
        // SAFETY: `words` has room for the part.
        unsafe { self.channel.download(&[part]) }.unwrap();
        words
    }
}

fn program(driver: &dyn Driver) -> Compiled {
    let text = if driver.limits().dialect == Dialect::Cuda { CUDA } else { WGSL };
    driver.compile(&Source { text, writes: &[true, false, false] }).unwrap()
}

fn launch(program: &Compiled, scale: u32, out: &Block, from: &Block) -> Command {
    let blocks = vec![out.clone(), from.clone(), from.clone()];
    Command::Launch { program: program.clone(), groups: LEN / GROUP, words: vec![scale, 0, 0, 0], blocks }
}

/// What launches with these scales leave in a block of zeros, when `from` counts up.
fn expected(scales: impl Iterator<Item = u32> + Clone) -> Vec<u32> {
    (0..LEN)
        .map(|i| scales.clone().fold(0u32, |out, by| out.wrapping_mul(by).wrapping_add(i ^ 255)))
        .collect()
}

#[test]
fn transfers_and_commands_keep_their_order() {
    for mut rig in drivers().map(Rig::new) {
        let (small, large) = (rig.block(1..5), rig.block(10..18));
        rig.issue(Command::Copy { whole: small.clone(), within: large.clone(), bytes: 8..20, back: false });
        rig.channel.upload(&small, 4, &[9, 0, 0, 0]).unwrap();
        rig.issue(Command::Zero { block: large.clone(), bytes: 24..28 });
        rig.issue(Command::Zero { block: large.clone(), bytes: 4..4 });
        rig.issue(Command::Copy { whole: small.clone(), within: large.clone(), bytes: 28..32, back: true });
        assert_eq!(rig.read(&large, 8), [10, 11, 1, 2, 3, 15, 0, 17]);
        assert_eq!(rig.read(&small, 4), [17, 9, 3, 4]);
    }
}

#[test]
fn transfers_may_be_long_and_of_odd_length() {
    for mut rig in drivers().map(Rig::new) {
        let bytes = b"seventeen letters".repeat(1_000_001);
        let block = rig.driver.allocate(17 << 20).unwrap();
        rig.channel.upload(&block, 4, &bytes).unwrap();
        let (mut few, mut all) = ([0u8; 4], vec![0u8; bytes.len()]);
        let parts = [
            Part { block: &block, offset: 8, len: 3, to: few.as_mut_ptr() },
            Part { block: &block, offset: 0, len: 0, to: std::ptr::dangling_mut() },
            Part { block: &block, offset: 4, len: all.len(), to: all.as_mut_ptr() },
        ];
        // SAFETY: each part has its own room.
        unsafe { rig.channel.download(&parts) }.unwrap();
        assert_eq!(&few, b"nte\0");
        assert!(all == bytes);
    }
}

#[test]
fn each_launch_has_its_own_words_and_outlives_its_handles() {
    for mut rig in drivers().map(Rig::new) {
        let (program, out, from) = (program(rig.driver), rig.block([0; LEN as usize]), rig.block(0..LEN));
        for scale in 0..300 {
            rig.issue(launch(&program, 2 * scale + 1, &out, &from));
        }
        drop((program, from));
        assert_eq!(rig.read(&out, LEN), expected((0..300).map(|scale| 2 * scale + 1)));
    }
}

#[test]
fn recordings_run_only_when_replayed_while_other_threads_work() {
    let work = |driver| {
        let (mut rig, mut other) = (Rig::new(driver), Rig::new(driver));
        for _ in 0..5 {
            let (program, out, from) = (program(driver), rig.block([0; LEN as usize]), rig.block(0..LEN));
            let commands = [3, 5].map(|scale| launch(&program, scale, &out, &from));
            // SAFETY: the blocks are as long as the launches.
            let (recording, empty) = unsafe { (rig.channel.record(&commands), rig.channel.record(&[])) };
            drop((commands, program, from));
            assert_eq!(rig.read(&out, LEN), [0; LEN as usize]);
            for _ in 0..20 {
                other.channel.replay(recording.as_ref().unwrap()).unwrap();
            }
            other.channel.replay(&empty.unwrap()).unwrap();
            drop(recording);
            assert_eq!(other.read(&out, LEN), expected([3, 5].into_iter().cycle().take(40)));
        }
    };
    for driver in drivers() {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| work(driver));
            }
        });
    }
}

#[test]
fn failures_say_why_and_leave_the_device_usable() {
    for mut rig in drivers().map(Rig::new) {
        let source = Source { text: "mistake here", writes: &[true] };
        assert!(refusal(rig.driver.compile(&source)).contains("mistake"));
        let too_large = refusal(rig.driver.allocate(rig.driver.limits().block_bytes + 16));
        assert!(too_large == "OutOfMemory" || too_large.contains("in one buffer"), "{too_large}");
        if rig.driver.limits().dialect == Dialect::Cuda {
            assert!(refusal(cuda(usize::MAX)).contains("there is no CUDA device"));
        }
        let block = rig.block(0..4);
        assert_eq!(rig.read(&block, 4), [0, 1, 2, 3]);
    }
}

#[cfg(feature = "cuda")]
#[test]
fn raw_source_runs_on_cuda_alone() {
    let text = r#"extern "C" __global__ void fill(char tag, unsigned* out, double scale) {
        extern __shared__ unsigned rows[];
        rows[threadIdx.y] = blockIdx.z * blockDim.y + threadIdx.y;
        __syncthreads();
        atomicAdd(out + rows[threadIdx.y], (unsigned)fma(scale, (double)rows[1 - threadIdx.y], (double)tag));
    }"#;
    for mut rig in drivers().map(Rig::new) {
        let (out, program) = (rig.block([0; 4]), compile_raw(rig.driver, text, "fill"));
        let is_cuda = rig.driver.limits().dialect == Dialect::Cuda;
        let Some(mut pointer) = address(&out) else {
            assert!(!is_cuda && refusal(program).contains("cuda"));
            continue;
        };
        assert!(refusal(compile_raw(rig.driver, text, "absent")).contains("no kernel named"));
        let (program, mut tag, mut scale) = (program.unwrap(), 1u8, 10f64);
        let mut arguments = [(&raw mut tag).cast(), (&raw mut pointer).cast(), (&raw mut scale).cast()];
        // SAFETY: the arguments match `fill`, and the one launch that starts writes four words.
        let mut run = |block| unsafe {
            launch_raw(&mut *rig.channel, &program, [1, 1, 2], block, 1 << 16, &mut arguments)
        };
        assert!(refusal(run([64, 64, 1])).contains("[64, 64, 1]"));
        run([1, 2, 1]).unwrap();
        assert_eq!(rig.read(&out, 4), [11, 1, 31, 21]);
    }
}
