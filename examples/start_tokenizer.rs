//! Builds the tokenizer and nothing else: the yardstick for `compress` in `bench/speed.py`.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    println!("{}", tiktoken_rs::o200k_base_singleton().encode_ordinary("ready").len());
}
