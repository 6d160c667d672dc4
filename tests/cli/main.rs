//! Drives the `toolhone` binary as its users do. One test binary, because linking is slow.

mod agent;
mod allowance;
mod apply;
mod approvals;
mod back_ends;
mod cards;
#[cfg(unix)]
mod client_uses;
#[cfg(unix)]
mod clients;
#[cfg(unix)]
mod consent;
mod counting;
mod discovery;
#[cfg(unix)]
mod docs;
mod drafts;
mod errors;
mod example;
#[cfg(unix)]
mod faults;
mod formats;
#[cfg(unix)]
mod fuzz;
mod hints;
mod hook;
mod import;
#[cfg(unix)]
mod install;
mod labelled;
#[cfg(unix)]
mod mutation;
mod overview;
mod privacy;
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
mod proxy_faults;
mod real_cards;
mod real_data;
#[cfg(unix)]
mod real_peers;
#[cfg(unix)]
mod remote;
#[cfg(unix)]
mod replay;
mod report;
#[cfg(unix)]
mod route;
mod scale;
mod scavenge;
mod service;
#[cfg(unix)]
mod sessions;
mod skills;
mod skips;
mod spans;
#[cfg(unix)]
mod surface;
mod tables;
mod teacher;
#[cfg(unix)]
mod team;
mod traces;
mod transcripts;
mod trials;
#[cfg(unix)]
mod wire;
mod world;
