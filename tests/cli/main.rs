//! Drives the `toolhone` binary as its users do. One test binary, because linking is slow.

mod agent;
mod back_ends;
mod cards;
mod discovery;
mod errors;
mod example;
mod hook;
mod import;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
mod proxy_faults;
mod real_cards;
mod real_data;
#[cfg(unix)]
mod real_peers;
mod report;
#[cfg(unix)]
mod route;
mod scavenge;
#[cfg(unix)]
mod surface;
mod teacher;
mod trials;
#[cfg(unix)]
mod wire;
mod world;
