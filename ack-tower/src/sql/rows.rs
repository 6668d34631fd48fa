//! Reading and writing many rows with few statements.
//!
//! Each number of rows makes another statement to prepare, so only powers of two are used.

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{AnyConnection, Arguments, AssertSqlSafe, Error, FromRow};

const MOST_ROWS: usize = 64;

/// What a column holds.
#[derive(Debug, Clone)]
pub enum Value {
    /// `BIGINT`.
    Number(Option<i64>),
    /// `TEXT`.
    Text(Option<String>),
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(Some(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

fn is_sqlite(db: &AnyConnection) -> bool {
    db.backend_name() == "SQLite"
}

/// The parameters of a statement.
pub fn arguments(values: impl Iterator<Item = Value>) -> Result<AnyArguments, Error> {
    let mut arguments = AnyArguments::default();
    for value in values {
        match value {
            Value::Number(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
        }
        .map_err(Error::Encode)?;
    }
    Ok(arguments)
}

/// Inserts rows into `table (column, ...)`, with an `ON CONFLICT` clause or none. After an error,
/// some may have been written, so drop the transaction.
pub async fn insert(
    db: &mut AnyConnection,
    into: &str,
    rows: Vec<impl IntoIterator<Item = Value>>,
    on_conflict: &str,
) -> Result<(), Error> {
    let (mut rows, is_sqlite) = (rows.into_iter(), is_sqlite(db));
    while let Some(bits) = rows.len().min(MOST_ROWS).checked_ilog2() {
        let arguments = arguments(rows.by_ref().take(1 << bits).flatten())?;
        let (count, columns) = (arguments.len(), arguments.len() >> bits);
        // SQLite would copy each page that it changes, so as to undo this one statement.
        let or_fail = if is_sqlite { " OR FAIL" } else { "" };
        let mut text = format!("INSERT{or_fail} INTO {into} VALUES (");
        for n in 1..=count {
            // SQLite's time to bind numbered parameters grows with the square of their count.
            match is_sqlite {
                true => text.push('?'),
                false => text.push_str(&format!("${n}")),
            }
            text.push_str(match n % columns {
                _ if n == count => ") ",
                0 => "), (",
                _ => ", ",
            });
        }
        sqlx::query_with(AssertSqlSafe(text + on_conflict), arguments).execute(&mut *db).await?;
    }
    Ok(())
}

/// The rows that a query finds for any of the keys. It says `IN (KEYS)` where they belong.
pub async fn select<T>(
    db: &mut AnyConnection,
    query: &str,
    mut keys: Vec<&str>,
) -> Result<Vec<T>, Error>
where
    T: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
{
    keys.sort_unstable();
    keys.dedup();
    let mut found = Vec::new();
    for keys in keys.chunks(MOST_ROWS) {
        // SQLite takes a list of one for `=`. Beside a partial index, it then plans for each key anew.
        let count = keys.len().next_power_of_two().max(2);
        let places: Vec<_> = (1..=count).map(|n| format!("${n}")).collect();
        let text = AssertSqlSafe(query.replace("KEYS", &places.join(", ")));
        let arguments = arguments(keys.iter().cycle().take(count).map(|key| (*key).into()))?;
        found.append(&mut sqlx::query_as_with(text, arguments).fetch_all(&mut *db).await?);
    }
    Ok(found)
}

/// Values for the `AUTO_ID` column `number` of rows that are yet to be inserted. Call it in a
/// transaction from [`lock`](super::Database::lock), and insert them before the next call.
pub async fn next_numbers(
    db: &mut AnyConnection,
    table: &str,
    count: usize,
) -> Result<Vec<i64>, Error> {
    if is_sqlite(db) {
        let last = sqlx::query_scalar("SELECT seq FROM sqlite_sequence WHERE name = $1");
        let last: Option<i64> = last.bind(table).fetch_optional(db).await?;
        return Ok((last.unwrap_or(0) + 1..).take(count).collect());
    }
    let next =
        "SELECT nextval(sequence::regclass) FROM pg_get_serial_sequence($1, 'number') sequence,
                generate_series(1, $2)";
    sqlx::query_scalar(next).bind(table).bind(count as i64).fetch_all(db).await
}
