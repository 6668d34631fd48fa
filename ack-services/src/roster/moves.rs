//! Accounts that have moved to another DID. A write holds the ledger's lock.

use std::collections::BTreeMap;

use sqlx::AnyConnection;

use crate::Error;
use crate::database::rows;
use crate::error::QueryResult;

/// Where the account is now, if it has moved.
pub(crate) async fn find(db: &mut AnyConnection, former: &str) -> Result<Option<String>, Error> {
    Ok(among(db, vec![former]).await?.remove(former))
}

/// Those of the accounts that have moved, and where each is now.
pub(crate) async fn among(
    db: &mut AnyConnection,
    accounts: Vec<&str>,
) -> Result<BTreeMap<String, String>, Error> {
    let query = "SELECT former, present FROM moved_accounts WHERE former IN (KEYS)";
    Ok(rows::select(db, query, accounts).await.db()?.into_iter().collect())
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
