//! Finding out whether a database can store anything.

use super::{Database, Schema, failed};
use crate::proto::error::Error;
use crate::proto::random;

const SCHEMA: Schema = Schema {
    name: "probe",
    steps: &["CREATE TABLE ack_probe (id BIGINT PRIMARY KEY, filler TEXT NOT NULL)"],
};

impl Database {
    /// Writes more than any payment does, in bytes that neither engine can skip or compress away.
    pub async fn try_writing(&self) -> Result<(), Error> {
        if self.version(&SCHEMA).await? == 0 {
            self.migrate(&SCHEMA).await?;
        }
        let filler: String = (0..1024).map(|_| random::uuid().simple().to_string()).collect();
        let query = sqlx::query(
            "INSERT INTO ack_probe (id, filler) VALUES (1, $1)
             ON CONFLICT (id) DO UPDATE SET filler = excluded.filler",
        );
        query.bind(filler).execute(&self.pool).await.map(drop).map_err(failed)
    }
}
