//! Classifying many bytes at once, with the vector instructions that every x86-64 and Arm CPU has.

use wide::i8x16;

pub const LANES: usize = 16;
pub const STRIDE: usize = 64;

/// Runs `work`, and all that is inlined into it, compiled for the best instructions of this CPU.
#[inline(always)]
pub fn tuned<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// `N` bytes from `at`, padded with zeros past the end.
#[inline(always)]
pub fn load<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(rest: &[u8]) -> [u8; N] {
        let mut chunk = [0; N];
        chunk[..rest.len()].copy_from_slice(rest);
        chunk
    }
    let rest = &bytes[at..];
    rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
}

/// Sixteen bytes. A test gives lanes of all ones or all zeros, which combine with `|` and `&`.
#[derive(Clone, Copy)]
pub struct Lanes(i8x16);

impl Lanes {
    #[inline(always)]
    pub fn at(bytes: &[u8], at: usize) -> Self {
        Self(i8x16::from_array(
            load::<LANES>(bytes, at).map(u8::cast_signed),
        ))
    }

    #[inline(always)]
    pub fn between(self, low: u8, high: u8) -> i8x16 {
        let from_minimum = self.0 + i8x16::splat(0x80u8.wrapping_sub(low).cast_signed());
        from_minimum.simd_lt(i8x16::splat(((high - low + 1) ^ 0x80).cast_signed()))
    }

    #[inline(always)]
    pub fn any_of<const N: usize>(self, bytes: &[u8; N]) -> i8x16 {
        let equal = |found, byte: &u8| found | self.0.simd_eq(i8x16::splat(byte.cast_signed()));
        bytes.iter().fold(i8x16::splat(0), equal)
    }

    #[inline(always)]
    pub fn alphanumeric(self) -> i8x16 {
        Self(self.0 | i8x16::splat(0x20)).between(b'a', b'z') | self.between(b'0', b'9')
    }

    #[inline(always)]
    pub fn non_ascii(self) -> i8x16 {
        self.0.simd_lt(i8x16::splat(0))
    }

    /// The first bytes of characters outside ASCII.
    #[inline(always)]
    pub fn leading(self) -> i8x16 {
        self.between(0xC0, 0xFF)
    }
}

/// Bit `i` tells whether byte `i` of the chunk passes the test.
#[inline(always)]
pub fn mask(chunk: &[u8; STRIDE], test: impl Fn(Lanes) -> i8x16) -> u64 {
    let part = |at| u64::from(test(Lanes::at(chunk, at)).to_bitmask()) << at;
    part(0) | part(LANES) | part(2 * LANES) | part(3 * LANES)
}

/// The positions of the set bits, from the lowest.
#[inline(always)]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// The first byte at or after `from` that passes the test, which zero bytes must fail.
#[inline(always)]
pub fn find(bytes: &[u8], mut from: usize, test: impl Fn(Lanes) -> i8x16) -> Option<usize> {
    while from < bytes.len() {
        match test(Lanes::at(bytes, from)).to_bitmask() {
            0 => from += LANES,
            found => return Some(from + found.trailing_zeros() as usize),
        }
    }
    None
}

/// The last byte that passes the test, which zero bytes must fail.
#[inline(always)]
pub fn rfind(mut bytes: &[u8], test: impl Fn(Lanes) -> i8x16) -> Option<usize> {
    while !bytes.is_empty() {
        let from = bytes.len().saturating_sub(LANES);
        match test(Lanes::at(bytes, from)).to_bitmask() {
            0 => bytes = &bytes[..from],
            found => return Some(from + found.ilog2() as usize),
        }
    }
    None
}
