//! Device memory, which is kept for reuse, since a driver takes long to make it and may wait to free it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::driver::{Block, Failure};
use super::queue::Users;
use super::{Gpu, lock};
use crate::error::Error;

/// Spare memory may bring the total to a quarter above the most that was in use, and this much more.
const SLACK: u64 = 64 << 20;

pub(crate) struct Allocation {
    gpu: &'static Gpu,
    pub(super) block: Block,
    bytes: u64,
    pub(super) users: Mutex<Users>,
}

#[derive(Default)]
pub(super) struct Pool {
    /// The oldest comes first.
    spare: VecDeque<(u64, Block, Users)>,
    spare_bytes: u64,
    used_bytes: u64,
    most_used: u64,
}

/// Sizes go up in eighths of a power of two.
fn rounded(bytes: u64) -> u64 {
    bytes.max(256).next_multiple_of((bytes.max(256).next_power_of_two() / 16).max(16))
}

impl Gpu {
    /// At least `bytes`, which may hold anything.
    pub(super) fn allocate(&'static self, wanted: u64) -> Result<Arc<Allocation>, Error> {
        let most = self.driver.limits().block_bytes / 16 * 16;
        if wanted > most {
            return Err(self.error(format!(
                "{wanted} bytes are needed in one buffer, and its limit is {most} (max_storage_buffer_binding_size); \
                 use smaller or fewer fields, or another device"
            )));
        }
        let (bytes, mut pool) = (rounded(wanted).min(most), lock(&self.pool));
        let reused =
            pool.spare.iter().rposition(|spare| spare.0 == bytes).and_then(|at| pool.spare.remove(at));
        let (block, users) = if let Some((_, block, users)) = reused {
            pool.spare_bytes -= bytes;
            (block, users)
        } else {
            let (needed, most_used) = (pool.used_bytes + bytes, pool.most_used.max(pool.used_bytes + bytes));
            pool.shrink(most_used + most_used / 4 + SLACK - needed);
            let block = self.driver.allocate(bytes).or_else(|_| {
                pool.shrink(0);
                self.driver.allocate(bytes)
            });
            match block {
                Ok(block) => (block, Users::default()),
                Err(Failure::OutOfMemory) => {
                    return Err(Error::DeviceMemory { device: self.to_string(), bytes: wanted });
                }
                Err(other) => return Err(self.failure(other)),
            }
        };
        pool.used_bytes += bytes;
        pool.most_used = pool.most_used.max(pool.used_bytes);
        Ok(Arc::new(Allocation { gpu: self, block, bytes, users: Mutex::new(users) }))
    }
}

impl Pool {
    fn shrink(&mut self, bytes: u64) {
        while self.spare_bytes > bytes
            && let Some((size, ..)) = self.spare.pop_front()
        {
            self.spare_bytes -= size;
        }
    }
}

impl Allocation {
    pub(crate) fn gpu(&self) -> &'static Gpu {
        self.gpu
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let users = std::mem::take(&mut *lock(&self.users)).released();
        let mut pool = lock(&self.gpu.pool);
        pool.used_bytes -= self.bytes;
        pool.spare_bytes += self.bytes;
        pool.spare.push_back((self.bytes, self.block.clone(), users));
    }
}
