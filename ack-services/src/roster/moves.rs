//! Accounts that have moved to another DID. A write holds the ledger's lock.

use sqlx::AnyConnection;

use crate::Error;
use crate::error::QueryResult;

/// Where the account is now, if it has moved.
pub(crate) async fn find(db: &mut AnyConnection, former: &str) -> Result<Option<String>, Error> {
    let query = sqlx::query_scalar("SELECT present FROM moved_accounts WHERE former = $1");
    query.bind(former).fetch_optional(db).await.db()
}

/// Accounts that had moved to `former` move on with it, and `present` counts as not moved.
pub(crate) async fn add(db: &mut AnyConnection, former: &str, present: &str) -> Result<(), Error> {
    for query in [
        "DELETE FROM moved_accounts WHERE former IN ($1, $2)",
        "UPDATE moved_accounts SET present = $2 WHERE present = $1",
        "INSERT INTO moved_accounts (former, present) VALUES ($1, $2)",
    ] {
        sqlx::query(query).bind(former).bind(present).execute(&mut *db).await.db()?;
    }
    Ok(())
}
