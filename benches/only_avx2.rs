//! Hides AVX-512, VNNI and AMX from a process and its children, so that every library in it runs
//! as on a CPU with AVX2 alone. OpenVINO has no setting that does that.
//!
//!     rustc -O --edition 2024 --crate-type cdylib benches/only_avx2.rs -o only_avx2.so
//!     LD_PRELOAD=$PWD/only_avx2.so python benches/engine_race.py bert:predict:1000
//!
//! It needs x86-64 Linux with glibc, and `cpuid_fault` in /proc/cpuinfo. The kernel then turns each
//! CPUID instruction into a SIGSEGV, which is answered here. Under pytest add `-p no:faulthandler`.

use std::arch::x86_64::__cpuid_count;

const SIGSEGV: i32 = 11;
const SA_SIGINFO: i32 = 4;
const SI_KERNEL: i32 = 128;
const CPUID: [u8; 2] = [0x0f, 0xa2];
// Where `ucontext_t` keeps the registers, in words.
const RBX: usize = 16;
const RDX: usize = 17;
const RAX: usize = 18;
const RCX: usize = 19;
const RIP: usize = 21;

#[repr(C)]
struct Action {
    handler: unsafe extern "C" fn(i32, &[i32; 3], &mut [u64; 22]),
    mask: [u64; 16],
    flags: i32,
    restorer: usize,
}

unsafe extern "C" {
    fn sigaction(number: i32, new: &Action, old: usize) -> i32;
    fn signal(number: i32, handler: usize) -> usize;
    fn syscall(number: i64, ...) -> i64;
}

fn allow_cpuid(allowed: bool) {
    const ARCH_PRCTL: i64 = 158;
    const ARCH_SET_CPUID: i64 = 0x1012;
    // SAFETY: the call takes no pointer.
    assert_eq!(
        unsafe { syscall(ARCH_PRCTL, ARCH_SET_CPUID, i64::from(allowed)) },
        0
    );
}

unsafe extern "C" fn answer(number: i32, info: &[i32; 3], registers: &mut [u64; 22]) {
    // SAFETY: the kernel sends this code for an instruction that it could read.
    if info[2] != SI_KERNEL || unsafe { *(registers[RIP] as *const [u8; 2]) } != CPUID {
        // SAFETY: 0 is the default action, so that a real fault ends the process as usual.
        unsafe { signal(number, 0) };
        return;
    }
    let asked = (registers[RAX] as u32, registers[RCX] as u32);
    allow_cpuid(true);
    let mut found = __cpuid_count(asked.0, asked.1);
    allow_cpuid(false);
    if asked == (7, 0) {
        found.ebx &= !0xdc23_0000;
        found.ecx &= !0x5842;
        found.edx &= !0x03c0_010c;
    } else if asked == (7, 1) {
        (found.eax, found.edx) = (found.eax & !0x30, 0);
    }
    [
        registers[RAX],
        registers[RBX],
        registers[RCX],
        registers[RDX],
    ] = [found.eax, found.ebx, found.ecx, found.edx].map(u64::from);
    registers[RIP] += CPUID.len() as u64;
}

extern "C" fn start() {
    let action = Action {
        handler: answer,
        mask: [0; 16],
        flags: SA_SIGINFO,
        restorer: 0,
    };
    // SAFETY: `Action` has the layout of glibc's `struct sigaction`.
    unsafe { sigaction(SIGSEGV, &action, 0) };
    allow_cpuid(false);
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;
