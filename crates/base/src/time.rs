//! Times as logs write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

pub const DAY_MS: i64 = 86_400_000;
/// The last millisecond of the year 9999; a day's folder name has four digits for the year.
const LATEST_MS: i64 = 253_402_300_799_999;

/// Reads a date, a time or an epoch count into epoch milliseconds. No zone means UTC.
pub fn parse(text: &str) -> Option<i64> {
    let text = text.trim();
    let millis = match DateTime::parse_from_rfc3339(text) {
        Ok(time) => time.timestamp_millis(),
        Err(_) => compact(text).or_else(|| epoch(text)).or_else(|| loosely_written(text))?,
    };
    (0..=LATEST_MS).contains(&millis).then_some(millis)
}

/// `20261103091500`, to the minute, the second or the millisecond. As a count from the epoch,
/// each of these would lie decades or centuries away.
fn compact(text: &str) -> Option<i64> {
    let format = match text.len() {
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        17 => "%Y%m%d%H%M%S%3f",
        _ => return None,
    };
    let time = NaiveDateTime::parse_from_str(text, format).ok().filter(|_| text.starts_with("20"));
    Some(time?.and_utc().timestamp_millis())
}

/// The unit follows from the size: any date from 1973 on is unambiguous.
fn epoch(text: &str) -> Option<i64> {
    if let Ok(count) = text.parse::<i64>() {
        return match count {
            ..100_000_000 => None,
            100_000_000..100_000_000_000 => Some(count * 1000),
            100_000_000_000..100_000_000_000_000 => Some(count),
            100_000_000_000_000..100_000_000_000_000_000 => Some(count / 1000),
            _ => Some(count / 1_000_000),
        };
    }
    match text.parse::<f64>().ok()? {
        seconds @ 1e8..1e11 => Some((seconds * 1000.0).round() as i64),
        count @ 1e11..9e18 => epoch(&(count as i64).to_string()),
        _ => None,
    }
}

fn loosely_written(text: &str) -> Option<i64> {
    if let Ok(time) = DateTime::parse_from_rfc2822(text) {
        return Some(time.timestamp_millis());
    }
    let text = text.trim_end_matches("UTC").trim_end_matches(['Z', 'z', ' ']);
    let text = text.replace('/', "-").replace(['T', 't'], " ").replace(',', ".");
    let zoned = ["%Y-%m-%d %H:%M:%S%.f %#z", "%Y-%m-%d %H:%M %#z"]
        .iter()
        .find_map(|format| DateTime::parse_from_str(&text, format).ok());
    let naive = || {
        ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y%m%d %H%M%S"]
            .iter()
            .find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok())
    };
    let date = || {
        let mut formats = ["%Y-%m-%d", "%Y%m%d"].iter();
        formats.find_map(|format| NaiveDate::parse_from_str(&text, format).ok())
    };
    let time = zoned.map(|time| time.naive_utc()).or_else(naive);
    Some(time.or_else(|| Some(date()?.and_time(NaiveTime::MIN)))?.and_utc().timestamp_millis())
}

pub fn instant(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}

/// The UTC date of a time.
pub fn date(millis: i64) -> NaiveDate {
    instant(millis).date_naive()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_however_it_is_written() {
        for text in [
            "2026-11-01T10:00:00Z",
            "2026-11-01T11:00:00+01:00",
            "2026-11-01T11:00:00+0100",
            "2026-11-01 10:00:00",
            "2026-11-01 10:00:00,000",
            "2026-11-01T10:00",
            "2026/11/01 10:00:00 UTC",
            "Sun, 01 Nov 2026 10:00:00 GMT",
            "1793527200",
            "1793527200.0",
            "1793527200000",
            "1793527200000000000",
        ] {
            assert_eq!(parse(text), Some(1_793_527_200_000), "{text}");
        }
        assert_eq!(parse("2026-11-01"), parse("20261101"));
    }

    #[test]
    fn an_ambiguous_date_is_not_guessed() {
        for text in ["01/11/2026", "yesterday", "42", "NaN", "-1793527200"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
