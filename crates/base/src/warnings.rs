//! Things that a person should act on. Any step may note one, and the command line tells each once.

use std::mem;
use std::sync::{Mutex, PoisonError};

use crate::error::Result;

static NOTED: Mutex<Noted> = Mutex::new(Noted { all: Vec::new(), told: 0 });

struct Noted {
    all: Vec<String>,
    told: usize,
}

/// Notes a warning, written as for `format!`.
#[macro_export]
macro_rules! warn {
    ($($words:tt)+) => { $crate::warnings::note(format!($($words)+)) };
}

pub fn note(warning: String) {
    let mut noted = NOTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !noted.all.contains(&warning) {
        noted.all.push(warning);
    }
}

/// Those that have not been taken before.
pub fn take() -> Vec<String> {
    let Noted { all, told } = &mut *NOTED.lock().unwrap_or_else(PoisonError::into_inner);
    all[mem::replace(told, all.len())..].to_vec()
}

/// For a failure that the command can go on without.
pub trait OrWarn<T> {
    fn or_warn(self) -> Option<T>;
}

impl<T> OrWarn<T> for Result<T> {
    fn or_warn(self) -> Option<T> {
        self.map_err(|fault| fault.warn()).ok()
    }
}
