//! Drives the `toolhone` binary as its users do. One test binary, because linking is slow.

mod agent;
mod back_ends;
mod cards;
mod errors;
mod example;
mod import;
mod real_cards;
mod real_data;
mod scavenge;
mod teacher;
mod trials;
mod world;
