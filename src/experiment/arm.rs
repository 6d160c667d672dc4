//! Which side of a trial a session is on.

use sha2::{Digest, Sha256};

use crate::model::Arm;

/// The first four bytes of SHA-256 over `<trial>:<session>`, big-endian, over 2^32: treatment if
/// that is below `share`. Servers in other languages repeat this, so it must never change.
pub fn arm(trial: &str, session: &str, share: f64) -> Arm {
    if f64::from(position(trial, session)) / 2_f64.powi(32) < share {
        Arm::Treatment
    } else {
        Arm::Control
    }
}

fn position(trial: &str, session: &str) -> u32 {
    let digest = Sha256::digest(format!("{trial}:{session}"));
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_documented_vectors_hold() {
        let page = include_str!("../../docs/trials.md");
        let rows: Vec<Vec<&str>> = (page.lines().filter(|line| line.starts_with("| `5f0c")))
            .map(|line| line.split('|').map(|cell| cell.trim().trim_matches('`')).collect())
            .collect();
        assert!(rows.len() >= 3);
        for row in rows {
            assert_eq!(format!("{:08x}", position(row[1], row[2])), row[3]);
            assert_eq!(arm(row[1], row[2], 0.5).name(), row[4]);
        }
    }
}
