//! How much of each list a report shows.

/// How many items each list shows.
#[derive(Clone, Copy, PartialEq)]
pub struct Depth(pub usize);

impl Depth {
    pub const ALL: Depth = Depth(usize::MAX);
}

/// The lines of the first few items, and a count of the rest.
pub(super) fn first<T>(
    items: impl IntoIterator<Item = T>,
    depth: Depth,
    lines: impl Fn(T) -> Vec<String>,
) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(depth.0).flat_map(lines).collect();
    shown.extend(
        Some(items.count()).filter(|&rest| rest > 0).map(|rest| format!("… and {rest} more")),
    );
    shown
}
