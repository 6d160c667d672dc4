//! Times as spreadsheets write them. Whether the day or the month comes first is settled for a whole file.

use chrono::{DateTime, SecondsFormat};
use toolhone_base::time::{self, DAY_MS};
use toolhone_core::pattern;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// A spreadsheet counts days, and this is its number for 1970-01-01.
const SERIAL_EPOCH: f64 = 25_569.0;

#[derive(Clone, Copy, PartialEq)]
enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Default)]
pub struct Dates {
    /// With the line that showed it.
    order: Option<(Order, u64)>,
    /// The first date that could be read two ways, and its line.
    doubtful: Option<(String, u64)>,
}

/// Two numbers, the mark between them, a year, and the rest.
fn numeric(cell: &str) -> Option<(u32, u32, &str, &str, &str)> {
    let date =
        pattern!(r"^([0-9]{1,2})([/.-]) ?([0-9]{1,2})[/.-] ?([0-9]{4}|[0-9]{2})((?:[ ,T].*)?)$");
    let (_, [first, mark, second, year, rest]) = date.captures(cell)?.extract();
    Some((first.parse().ok()?, second.parse().ok()?, mark, year, rest))
}

impl Dates {
    pub fn learn(&mut self, cell: &str, line: u64) -> Result<(), String> {
        let shown = match numeric(cell) {
            Some((13..=31, ..=12, ..)) => Order::DayFirst,
            Some((..=12, 13..=31, ..)) => Order::MonthFirst,
            // Those who write full stops put the day first.
            Some((first @ ..=12, second @ ..=12, mark, ..)) if first != second && mark != "." => {
                self.doubtful.get_or_insert_with(|| (cell.into(), line));
                return Ok(());
            }
            _ => return Ok(()),
        };
        match *self.order.get_or_insert((shown, line)) {
            (order, _) if order == shown => Ok(()),
            (_, other) => Err(format!(
                "the dates on lines {other} and {line} have day and month in different orders; write dates like 2026-11-01"
            )),
        }
    }

    /// What keeps the dates so far from being read.
    pub fn doubt(&self) -> Option<String> {
        let (cell, line) = self.doubtful.as_ref().filter(|_| self.order.is_none())?;
        Some(format!(
            "the date `{cell}` on line {line} is ambiguous, and no other shows whether the day or the month comes first; write dates like 2026-11-01"
        ))
    }

    /// A row's time in RFC 3339, from its one cell for that, or its cells for a date and a time.
    pub fn read(&self, cells: &[&str]) -> Option<String> {
        let joined = match *cells {
            [only] if DateTime::parse_from_rfc3339(only).is_ok() => return Some(only.into()),
            [date, clock] | [clock, date] if is_clock(clock) => format!("{date} {clock}"),
            _ => cells.iter().copied().max_by_key(|cell| cell.len())?.into(),
        };
        let millis = time::parse(&joined)
            .filter(|_| numeric(&joined).is_none())
            .or_else(|| self.millis(&joined))?;
        Some(time::instant(millis).to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }

    fn millis(&self, cell: &str) -> Option<i64> {
        if let Ok(days @ 30_000.0..80_000.0) = cell.replace(',', ".").parse::<f64>() {
            return Some(((days - SERIAL_EPOCH) * (DAY_MS / 1000) as f64).round() as i64 * 1000);
        }
        let cell = pattern!(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
            .replace(cell, "")
            .to_lowercase();
        let day_first = pattern!(
            r"^([0-9]{1,2})(?:st|nd|rd|th|\.)?[ /-]?([a-z]{3})[a-z]*\.?,?[ /-]?([0-9]{4}|[0-9]{2})(.*)"
        );
        let month_first =
            pattern!(r"^([a-z]{3})[a-z]*\.?[ -]([0-9]{1,2})(?:st|nd|rd|th)?,?[ -]([0-9]{4})(.*)");
        let year_first = pattern!(r"^([0-9]{4})[/.-]([0-9]{1,2})[/.-]([0-9]{1,2})(.*)");
        let named = |month: &str| Some(MONTHS.iter().position(|it| *it == month)? as u32 + 1);
        let (year, month, day, rest): (_, u32, u32, _) =
            if let Some((first, second, mark, year, rest)) = numeric(&cell) {
                match self.order {
                    Some((Order::MonthFirst, _)) if mark != "." || second > 12 => {
                        (year, first, second, rest)
                    }
                    _ => (year, second, first, rest),
                }
            } else if let Some((_, [year, month, day, rest])) =
                year_first.captures(&cell).map(|it| it.extract())
            {
                (year, month.parse().ok()?, day.parse().ok()?, rest)
            } else if let Some((_, [day, month, year, rest])) =
                day_first.captures(&cell).map(|it| it.extract())
            {
                (year, named(month)?, day.parse().ok()?, rest)
            } else {
                let (_, [month, day, year, rest]) = month_first.captures(&cell)?.extract();
                (year, named(month)?, day.parse().ok()?, rest)
            };
        let century = if year.len() == 2 { "20" } else { "" };
        time::parse(&format!("{century}{year}-{month:02}-{day:02} {}", clock(rest)?))
    }
}

fn is_clock(cell: &str) -> bool {
    pattern!(r"^[0-9]{1,2}:[0-9]{2}").is_match(cell)
}

/// What follows a date, on a 24-hour clock and with any offset.
fn clock(rest: &str) -> Option<String> {
    let written = pattern!(
        r"^(?:[\s,@t]|at)*(?:([0-9]{1,2})(:[0-9:.]+)\s?(?:([ap])\.?m\.?)?\s?(?:utc|gmt)?(.*))?$"
    )
    .captures(rest)?;
    let Some(hour) = written.get(1) else { return Some(String::new()) };
    let hour: u32 = hour.as_str().parse().ok()?;
    let hour =
        written.get(3).map_or(hour, |half| hour % 12 + if half.as_str() == "p" { 12 } else { 0 });
    Some(format!("{hour:02}{} {}", &written[2], &written[4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_however_a_spreadsheet_writes_it() {
        let spellings: [&[&str]; 11] = [
            &["13/11/2026 15:00"],
            &["11/13/26 3:00:00 PM"],
            &["13.11.2026 15:00:00"],
            &["13-Nov-26 15:00"],
            &["Friday, November 13, 2026 at 3:00 PM"],
            &["Nov 13, 2026 @ 15:00:00.000"],
            &["13 November 2026 16:00 +01:00"],
            &["2026-11-13 15:00:00.000 UTC"],
            &["46339.625"],
            &["2026/11/13 3:00 pm"],
            &["15:00", "2026-11-13"],
        ];
        for cells in spellings {
            let mut dates = Dates::default();
            dates.learn(cells[0], 2).unwrap();
            assert_eq!(
                (dates.read(cells).as_deref(), dates.doubt()),
                (Some("2026-11-13T15:00:00Z"), None),
                "{cells:?}"
            );
        }
    }
}
