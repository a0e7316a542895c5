//! What differs from one CPU to the next, and the choice among it at run time.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod tile;
mod transpose;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use pulp::Arch;

pub(super) use tile::{Grid, Tile};
pub(super) use transpose::transpose;
#[cfg(target_arch = "x86_64")]
pub(super) use x86::prefetch;

/// The kernels for one instruction set. Only those that this CPU can run are ever made.
#[derive(Debug)]
pub struct Variant {
    name: &'static str,
    pub(super) arch: Arch,
    pub(super) fp32: Tile,
    pub(super) int16: Tile,
}

impl Variant {
    /// Those that this CPU can run, the fastest first. The last is always `portable`.
    pub fn available() -> &'static [Self] {
        static AVAILABLE: LazyLock<Vec<Variant>> = LazyLock::new(|| {
            #[cfg(target_arch = "x86_64")]
            let native = x86::variants();
            #[cfg(target_arch = "aarch64")]
            let native = neon::variant();
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            let native = [];
            native.into_iter().chain([portable::variant()]).collect()
        });
        &AVAILABLE
    }

    /// Its name, such as `avx2`.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// Asks for the cache line at `address`, which need not be valid, to be fetched.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(super) fn prefetch(_address: *const u8) {}
