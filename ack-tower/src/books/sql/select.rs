//! A query as SQL whose cost depends on the page and not on the table.

use sqlx::AssertSqlSafe;

use crate::books::{Kind, Position, Query};
use crate::proto::Timestamp;
use crate::sql::Pool;

/// Whatever comes from outside is a parameter.
pub(super) struct Select {
    pub(super) sql: String,
    /// `$1` to `$4`: the time and number that lie just below the page, and just above.
    bounds: [i64; 4],
    /// From `$5` on.
    texts: Vec<String>,
}

impl Select {
    /// `None` if nothing can match.
    pub(super) fn new(query: &Query) -> Option<Self> {
        let kinds = query.kinds().unwrap_or(Kind::ALL);
        if kinds.is_empty() || query.payments().is_some_and(<[_]>::is_empty) {
            return None;
        }
        let mut select = Self { sql: String::new(), bounds: bounds(query), texts: Vec::new() };
        let mut filter = "(at, number) > ($1, $2) AND (at, number) < ($3, $4)".to_owned();
        for (column, text) in [("caller", query.caller()), ("balance", query.balance())] {
            if let Some(text) = text {
                filter += &format!(" AND {column} = {}", select.bind(text));
            }
        }
        let parties = match query.party().map(|party| select.bind(party)) {
            Some(mark) => ["caller", "owner", "payer"].map(|c| format!("{c} = {mark}")).to_vec(),
            None => vec!["TRUE".to_owned()],
        };
        let direction = if query.is_newest_first() { "DESC" } else { "ASC" };
        let order = format!("ORDER BY at {direction}, number {direction}");
        let page = format!("{order} LIMIT {}", query.limit());

        select.sql = if let Some(payments) = query.payments() {
            let payments: Vec<_> = payments.iter().map(|payment| select.bind(payment)).collect();
            let kinds: Vec<_> = kinds.iter().map(|kind| format!("'{kind}'")).collect();
            // A payment has few entries. Taking them first keeps the planner off other indexes.
            format!(
                "WITH few AS MATERIALIZED (SELECT * FROM books WHERE payment IN ({})) \
                 SELECT number, record FROM few WHERE kind IN ({}) AND ({}) AND {filter} {page}",
                payments.join(", "),
                kinds.join(", "),
                parties.join(" OR "),
            )
        } else {
            // Each kind and party is one run of one index, and the runs are merged.
            let run = |kind: &Kind, party: &String| {
                format!(
                    "SELECT * FROM (SELECT at, number FROM books \
                     WHERE kind = '{kind}' AND {party} AND {filter} {page}) AS run"
                )
            };
            let runs: Vec<_> =
                kinds.iter().flat_map(|kind| parties.iter().map(|p| run(kind, p))).collect();
            format!(
                "SELECT number, (SELECT record FROM books WHERE books.number = page.number) \
                 FROM ({} {page}) AS page {order}",
                runs.join(" UNION "),
            )
        };
        Some(select)
    }

    fn bind(&mut self, text: &str) -> String {
        self.texts.push(text.to_owned());
        format!("${}", self.bounds.len() + self.texts.len())
    }

    pub(super) async fn fetch<Row>(self, pool: &Pool) -> Result<Vec<Row>, sqlx::Error>
    where
        Row: for<'r> sqlx::FromRow<'r, sqlx::any::AnyRow> + Send + Unpin,
    {
        let select = sqlx::query_as(AssertSqlSafe(self.sql));
        let select = self.bounds.into_iter().fold(select, |select, bound| select.bind(bound));
        self.texts.into_iter().fold(select, |select, text| select.bind(text)).fetch_all(pool).await
    }
}

/// The dates and the cursor as one range, since an index is entered by only one bound.
/// Numbers start at 1.
fn bounds(query: &Query) -> [i64; 4] {
    let mut low = Position::new(query.start().unwrap_or(Timestamp::from_unix(0)), 0);
    let no_end = Position::new(Timestamp::MAX, u64::MAX);
    let mut high = query.end().map_or(no_end, |end| Position::new(end, 0));
    match query.cursor() {
        Some(cursor) if query.is_newest_first() => high = high.min(cursor),
        Some(cursor) => low = low.max(cursor),
        None => {}
    }
    [low.time().unix(), low.number(), high.time().unix(), high.number()]
        .map(|bound| i64::try_from(bound).unwrap_or(i64::MAX))
}
