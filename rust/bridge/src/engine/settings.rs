//! The user's settings, and the log.

use std::cell::Cell;

use alchemy_air::services::readable;
use alchemy_runtime::pool;

use crate::r::{self, Kind, Sexp, symbol};

/// Each site that is compiled or declined.
pub const DECISIONS: u8 = 1;
/// Each time that native code hands over to R.
pub const EXITS: u8 = 3;
/// The kernel that is compiled.
pub const KERNELS: u8 = 5;
/// The AIR after every transmutator.
pub const TRANSMUTATIONS: u8 = 6;

thread_local! {
    static LOG_LEVEL: Cell<u8> = const { Cell::new(0) };
}

pub fn configure(threads: Option<usize>, eager: bool, log_level: u8) {
    let shared_limit = Some(Sexp::option(symbol!("mc.cores")))
        .filter(|cores| matches!(cores.kind(), Kind::Integer | Kind::Double) && cores.len() == 1);
    pool::set_threads(
        threads.or_else(|| shared_limit.map(|cores| (cores.real_at(0) as usize).clamp(1, pool::available_cores()))),
    );
    pool::set_eager(eager);
    LOG_LEVEL.set(log_level);
    alchemy_native::warm_up();
}

/// Whether every site that can be taken is taken, and our own bugs are errors.
pub fn is_eager() -> bool {
    pool::is_eager()
}

pub fn log(level: u8, line: impl FnOnce() -> String) {
    if LOG_LEVEL.get() >= level {
        // Only a broken message sink can make this fail, and then the line is lost with it.
        drop(r::print_error(&format!("alchemy: {}\n", readable(line().trim_end()))));
    }
}
