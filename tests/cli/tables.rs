//! Usage records as CSV and as Parquet.

use polars_core::prelude::{Column, DataFrame, DataType, TimeUnit};
use polars_io::prelude::ParquetWriter;
use serde_json::json;

use crate::scavenge::{CONTENT, rows};
use crate::world::{World, assert_has};

const ASKED: &str = "Book \"two\", please;\nnow";

fn read(content: impl AsRef<[u8]>) -> World {
    let world = World::new();
    world.write("tool-usage-metrics/export", content);
    world
}

fn events(world: &World) -> Vec<Vec<String>> {
    assert_eq!(world.warnings(&["scavenge"]), "");
    rows(world, &CONTENT)
}

fn as_json() -> Vec<Vec<String>> {
    let world = World::new();
    let record = |time, tool, context| json!({"timestamp": time, "session_id": "7", "tool_name": tool, "context": context});
    world.log(
        "usage.jsonl",
        [
            record("2026-10-02T15:00:00Z", "book", ASKED),
            record("2026-10-30T09:00:00Z", "pay", "Pay"),
        ],
    );
    events(&world)
}

#[test]
fn a_csv_gives_the_events_of_the_same_records_in_json_however_it_was_saved() {
    let asked = format!("\"{}\"", ASKED.replace('"', "\"\""));
    let expected = as_json();
    assert_eq!(expected.len(), 2);
    for table in [
        format!(
            "timestamp,session_id,tool_name,context\n2026-10-02T15:00:00Z,7,book,{asked}\n2026-10-30 09:00,7,pay,Pay"
        ),
        format!(
            "\u{feff}Usage, October\r\n\r\nTime;Session ID;Tool;Prompt\r\n02.10.2026 15:00;7;book;{asked}\r\n;;;\r\n30.10.2026 09:00;7;pay;Pay\r\n"
        ),
        format!(
            "\"session\"\t\"tool\"\t\"context\"\t\"date\"\t\"time\"\n7\tbook\t{asked}\t10/2/26\t3:00 PM\n7\tpay\tPay\t10/30/26\t9:00 AM\n"
        ),
        format!(
            "ts|session|tool|context\n02/10/2026 15:00|7|book|{asked}\nts|session|tool|context\n30/10/2026 09:00|7|pay|Pay\n"
        ),
    ] {
        assert_eq!(events(&read(&table)), expected, "{table}");
    }
}

#[test]
fn a_parquet_file_gives_them_too() {
    let times = Column::new("TIMESTAMP".into(), [1_790_953_200_000_000_i64, 1_793_350_800_000_000]);
    let columns = vec![
        times.cast(&DataType::Datetime(TimeUnit::Microseconds, None)).unwrap(),
        Column::new("SESSION_ID".into(), [7_i32, 7]),
        Column::new("TOOL_NAME".into(), ["book", "pay"]),
        Column::new("CONTEXT".into(), [ASKED, "Pay"]),
    ];
    let mut file = Vec::new();
    let writer = ParquetWriter::new(&mut file).with_row_group_size(Some(1));
    writer.finish(&mut DataFrame::new(2, columns).unwrap()).unwrap();
    assert_eq!(events(&read(&file)), as_json());
    assert_has(&read(&file[..file.len() - 9]).warnings(&["scavenge"]), &["export: cannot read"]);
}

#[test]
fn a_parquet_files_texts_are_read_as_a_csvs_are() {
    let columns = vec![
        Column::new("date".into(), ["02/10/2026", "30/10/2026"]),
        Column::new("time".into(), ["15:00:00", "09:00:00"]),
        Column::new("session".into(), [7.0, 7.0]),
        Column::new("tool".into(), ["book", "pay"]),
        Column::new("context".into(), [ASKED, "Pay"]),
        Column::new("duration_ms".into(), [f64::NAN; 2]),
    ];
    let mut file = Vec::new();
    ParquetWriter::new(&mut file).finish(&mut DataFrame::new(2, columns).unwrap()).unwrap();
    assert_eq!(events(&read(&file)), as_json());
}

#[test]
fn a_list_of_tools_is_read_however_its_writer_spells_lists() {
    for list in [r#"["book","pay"]"#, "[book, pay]", "['book', 'pay']", "{book,pay}", "book; pay"] {
        let world = read(format!("session_id\ttool_name\ttools\na\tbook\t{list}\n"));
        assert_eq!(world.warnings(&["scavenge"]), "");
        let expected = [["call", "book"], ["offer", "book"], ["offer", "pay"]];
        assert_eq!(rows(&world, &["kind", "tool"]), expected, "{list}");
    }
}

#[test]
fn what_could_be_read_two_ways_is_named_with_its_line() {
    let world = read("Title\nsession_id,tool_name,date\n\na,book,03/03/2026\nb,book,02/10/2026\n");
    assert_has(&world.warnings(&["scavenge"]), &["`02/10/2026` on line 5 is ambiguous"]);
    assert_eq!(world.json(&["scavenge"])["calls"], 0);
    let world = read("session_id,tool_name,date\r\na,book,13/03/2026\r\nb,book,02/14/2026\r\n");
    assert_has(&world.warnings(&["scavenge"]), &["lines 2 and 3"]);
    let world = read(
        "session_id;tool_name;context;duration_ms\na;book;\"two\nlines\";1 250\n;book;;\nb;book;;1.250\n",
    );
    assert_has(
        &world.warnings(&["scavenge"]),
        &["export:4: no session_id", "export:5: unknown duration_ms `1.250?`"],
    );
    assert_eq!(rows(&world, &["duration_ms"]).concat(), ["", "1250"]);
}

#[test]
fn a_table_with_other_columns_is_told_which_it_needs() {
    let world = World::new();
    world.write("export.csv", "run,function\nr,book\n");
    assert_has(
        &world.failure(&["scavenge", "export.csv"], 65),
        &["a column session_id", "mappings"],
    );
}

#[test]
fn a_mapping_reads_a_tables_columns_and_the_json_in_them() {
    let world = read(
        "run,ok,when,call\nr,TRUE,30 Oct 2026,\"{\"\"name\"\": \"\"book\"\"}\"\nr,FALSE,30 Oct 2026,{}\n",
    );
    let mapping =
        "when = { ok = true }\nsession_id = 'run'\ntool_name = 'call.name'\ntimestamp = 'when'";
    world.write("toolhone.toml", format!("[[scavenge.mappings]]\n{mapping}"));
    assert_eq!(world.warnings(&["scavenge"]), "");
    assert_eq!(rows(&world, &["session", "tool", "time"]), [["r", "book", "1793318400000"]]);
}
