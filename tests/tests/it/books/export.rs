//! Tables, and the dates that select them.

use ack_axum::books::export::{Format, Writer, end_of, start_of};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn table(format: Format, text: &str) -> Vec<u8> {
    let mut writer = Writer::new(format, &["a", "b"], Vec::new()).unwrap();
    writer.row(&[Some(text), None]).unwrap();
    writer.row(&[Some("0.05"), Some(text)]).unwrap();
    assert!(writer.row(&[None]).is_err());
    writer.finish().unwrap()
}

/// As a spreadsheet reads it that splits at `delimiter`.
fn cells(table: &[u8], delimiter: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).delimiter(delimiter).from_reader(table);
    let rows = reader.into_records().map(Result::unwrap);
    rows.flat_map(|row| row.iter().map(str::to_owned).collect::<Vec<_>>()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_cell_is_a_formula_and_no_text_is_lost(text in "[-=+@＝a1é,;\" \t\r\n]{0,8}") {
        let csv = table(Format::Csv, &text);
        for cell in b",;\t".iter().flat_map(|delimiter| cells(&csv, *delimiter)) {
            prop_assert!(!cell.trim_start().starts_with(['=', '+', '-', '@', '＝']), "{cell:?}");
        }
        let read: Vec<_> = cells(&csv, b',').iter().map(|cell| cell.replace('\'', "")).collect();
        prop_assert_eq!(read, ["a", "b", &text, "", "0.05", &text]);
        let read: Value = serde_json::from_slice(&table(Format::Json, &text)).unwrap();
        prop_assert_eq!(read, json!([{"a": text, "b": null}, {"a": "0.05", "b": text}]));
    }
}

#[test]
fn a_month_or_a_day_is_included_whole() {
    let span = |text| format!("{} {}", start_of(text).unwrap(), end_of(text).unwrap());
    assert_eq!(span("2028-02"), "2028-02-01T00:00:00Z 2028-03-01T00:00:00Z");
    assert_eq!(span("2027-12-31"), "2027-12-31T00:00:00Z 2028-01-01T00:00:00Z");
    assert_eq!(span(" 2027/1/5\n"), span("2027-01-05"));
    assert_eq!(span("2027-01-05 13:00:00+01:00"), "2027-01-05T12:00:00Z 2027-01-05T12:00:00Z");
    assert!(end_of("9999-12-31").unwrap() > start_of("9999-01").unwrap());
    for unclear in ["01/02/2027", "27-01-02", "2027-02-30", "2027", "2027-01-05T12:00:00", ""] {
        assert!(start_of(unclear).unwrap_err().to_string().contains("such as 2027-01,"));
    }
}
