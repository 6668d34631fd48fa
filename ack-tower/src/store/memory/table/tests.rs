use super::*;

fn key(n: u64) -> Key {
    Key::new(&[&n.to_string()])
}

fn life(now: u64, until: u64) -> Lifetime {
    Lifetime::new(Timestamp::from_unix(now), Timestamp::from_unix(until))
}

fn marks(records: usize) -> Table<()> {
    Table::new("marks", records, 0, |()| 0)
}

fn mark(table: &Table<()>, n: u64, life: Lifetime) -> Result<bool, StoreError> {
    table.update(key(n), life, |seen| seen.is_none().then_some(()))
}

#[test]
fn a_full_table_keeps_live_records_and_reuses_the_room_of_expired_ones() {
    let table = marks(2);
    assert!(mark(&table, 1, life(0, 10)).unwrap());
    assert!(mark(&table, 2, life(0, 20)).unwrap());
    assert!(mark(&table, 3, life(9, 30)).unwrap_err().to_string().contains("no room"));
    assert!(!mark(&table, 1, life(9, 10)).unwrap());
    assert!(mark(&table, 3, life(10, 30)).unwrap());
    assert!(mark(&table, 4, life(10, 30)).is_err());
    assert!(!mark(&table, 2, life(10, 20)).unwrap());
}

#[test]
fn a_record_dropped_by_a_later_time_is_not_new_to_an_earlier_one() {
    let table = marks(2);
    mark(&table, 1, life(0, 10)).unwrap();
    assert!(table.make_room(Timestamp::from_unix(10)).is_some());
    assert!(mark(&table, 1, life(9, 10)).unwrap_err().to_string().contains("clock"));
}

#[test]
fn bytes_are_counted_through_growth_refusal_and_expiry() {
    let table = Table::new("values", 3, 10, |size: &usize| *size);
    let put = |n, size, now| table.update(key(n), life(now, now + 5), |_| Some(size)).is_ok();
    assert!(put(1, 6, 0));
    assert!(!put(2, 5, 0) && !put(2, 5, 0) && !put(1, 11, 0));
    assert_eq!(table.get(key(1), Timestamp::from_unix(0)), Some(6));
    assert!(put(1, 5, 0) && put(2, 5, 0));
    assert!(put(3, 10, 5));
}

#[test]
fn a_removed_or_unconfirmed_value_takes_no_room() {
    let table = Table::new("values", 1, 10, |size: &usize| *size);
    let set =
        |n, size, confirm: fn() -> _| table.replace(key(n), life(0, 5), |_| Some(size), confirm);
    assert_eq!(set(1, Some(10), || Ok(false)).unwrap(), Some(false));
    assert!(set(1, Some(10), || Err(StoreError::new("no"))).is_err());
    assert_eq!(set(2, Some(10), || Ok(true)).unwrap(), Some(true));
    assert!(set(3, Some(1), || panic!("confirmed without room")).is_err());
    assert_eq!(set(2, None, || Ok(true)).unwrap(), Some(true));
    assert_eq!(set(3, Some(10), || Ok(true)).unwrap(), Some(true));
}

#[test]
fn large_values_that_have_expired_go_long_before_the_table_is_full() {
    let table = Table::new("values", 1000, 1000 << 20, |size: &usize| *size);
    for now in 0..100 {
        table.update(key(now), life(now, now + 5), |_| Some(1 << 20)).unwrap();
    }
    assert_eq!(table.bytes.0.load(Relaxed), 995 << 20);
}

#[test]
fn a_live_mark_takes_at_most_64_bytes_under_steady_load() {
    let (table, per_second, seconds) = (marks(usize::MAX), 2_000, 50);
    for now in 0..3 * seconds {
        for n in 0..per_second {
            mark(&table, now * per_second + n, life(now, now + seconds)).unwrap();
        }
    }
    // A map has a power of two of slots, fills 7/8 of them, and spends one more byte on each.
    let slots = |capacity: usize| (capacity * 8 / 7).next_power_of_two();
    let parts = slots(table.parts.capacity()) * (size_of::<(u64, Part<()>)>() + 1);
    let records: usize = table.parts.iter().map(|part| slots(part.records.capacity())).sum();
    let bytes = parts + records * (size_of::<(Name, (Timestamp, ()))>() + 1);
    assert!(bytes as u64 <= 64 * per_second * seconds, "{bytes} bytes");
}
