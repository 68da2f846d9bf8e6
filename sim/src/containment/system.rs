//! Stand-ins for two functions of the C library, which the linker prefers to the library's own.
//! They answer from the run on a thread that makes one, and pass every other call on.

#![expect(unsafe_code, reason = "the standard library's clock and entropy can be replaced in no other way")]

use std::ffi::{c_int, c_uint, c_void};
use std::sync::LazyLock;
use std::time::Duration;

use towtank_apiserver::Time;

use super::sources::{CLOCK, draw, fix_ahash};
use crate::plan::EPOCH;

type ClockGettime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> c_int;

/// How long the simulated machine has been up when a run begins.
const UPTIME: Duration = Duration::from_hours(24);

/// Runs before `main`, since a test beside this one may use ahash first.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn at_start() {
        fix_ahash();
    }
    at_start
};

#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    // SAFETY: the caller promises that so many bytes may be written there.
    let fill =
        |rng: &mut fastrand::Rng| (0..length).for_each(|at| unsafe { buffer.cast::<u8>().add(at).write(rng.u8(..)) });
    // SAFETY: these are the arguments of this very system call.
    draw(fill).map_or_else(
        || unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) as isize },
        |()| length as isize,
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    // SAFETY: the C library has a function of this name and type.
    static REAL: LazyLock<ClockGettime> = LazyLock::new(|| unsafe {
        std::mem::transmute::<*mut c_void, ClockGettime>(libc::dlsym(libc::RTLD_NEXT, c"clock_gettime".as_ptr()))
    });
    let elapsed = match (CLOCK.get(), clock) {
        (Some(now), libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE) => now - Time::default(),
        (Some(now), libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_COARSE | libc::CLOCK_BOOTTIME) => {
            now - EPOCH + UPTIME
        }
        // SAFETY: the arguments are passed on as they came.
        _ => return unsafe { REAL(clock, time) },
    };
    // SAFETY: the caller promises that a `timespec` may be written there.
    unsafe { ((*time).tv_sec, (*time).tv_nsec) = (elapsed.as_secs() as _, elapsed.subsec_nanos() as _) };
    0
}
