//! Policies: uploaded ones, which never change, and the files that the settings name.

use std::sync::PoisonError;

use ack_axum::policy::Rego;
use ack_axum::proto::Did;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::{Page, time};
use super::{PolicyService, label, sha256};
use crate::error::QueryResult;
use crate::{Error, ErrorKind};

/// The body of `POST /policies`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Upload {
    #[serde(alias = "developerDID")]
    developer_did: Option<Did>,
    config_type: Option<String>,
    policy_content: String,
    #[serde(default)]
    metadata: Value,
}

type Row = (i64, String, String, String, String, i64);

fn show((number, id, source, metadata, developer, created_at): Row) -> (i64, Option<Value>) {
    let policy = json!({
        "policyId": id,
        "policyContent": source,
        "metadata": serde_json::from_str::<Value>(&metadata).unwrap_or_default(),
        "developerDID": developer,
        "createdAt": time(created_at),
    });
    (number, Some(policy))
}

async fn compile(source: &str) -> Result<Rego, Error> {
    let source = source.to_owned();
    let compiled = tokio::task::spawn_blocking(move || Rego::new("policyContent", &source)).await;
    Ok(compiled.map_err(|_| Error::invalid("the policy stopped the compiler"))??)
}

impl PolicyService {
    /// Compiles and keeps a Rego policy, and returns its id. The id comes from the text, so a
    /// program can upload its policy at every start.
    pub async fn upload_policy(&self, source: &str) -> Result<String, Error> {
        let (policy_content, metadata) = (source.to_owned(), Value::Null);
        self.upload(Upload { developer_did: None, config_type: None, policy_content, metadata })
            .await
    }

    /// Reads the policy files of the settings again. This blocks. A file that does not compile
    /// keeps its old policy, and is named in the error.
    pub fn reload(&self) -> Result<(), Error> {
        let faults = self.files.values().filter_map(|policy| policy.reload().err());
        let faults: Vec<_> = faults.map(|error| error.to_string()).collect();
        if faults.is_empty() { Ok(()) } else { Err(Error::invalid(faults.join("\n"))) }
    }

    pub(super) async fn upload(&self, upload: Upload) -> Result<String, Error> {
        let source = upload.policy_content;
        if upload.config_type.is_some_and(|kind| !kind.eq_ignore_ascii_case("opa")) {
            return Err(Error::invalid("`configType` must be \"opa\""));
        } else if source.contains('\0') {
            return Err(Error::invalid("the policy holds a NUL character; save it as UTF-8"));
        }
        compile(&source).await?;
        let id = format!("policy_{:.32}", sha256(&source));
        let mut transaction = self.database.lock(&id).await?;
        let added = sqlx::query(
            "INSERT INTO policy_sources (id, source, metadata, developer, created_at)
             VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO NOTHING",
        )
        .bind(&id)
        .bind(&source)
        .bind(upload.metadata.to_string())
        .bind(upload.developer_did.as_ref().unwrap_or(&self.settings.did).canonical())
        .bind(self.now())
        .execute(&mut *transaction)
        .await
        .db()?;
        if added.rows_affected() > 0 {
            let entry = json!({"policyId": id, "details": {"uploaded": true}});
            self.record(&mut *transaction, "UPDATE", entry).await?;
        }
        transaction.commit().await.db()?;
        Ok(id)
    }

    pub(super) async fn policy(&self, id: &str) -> Result<Rego, Error> {
        let cache = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let known = self.files.get(id).cloned().or_else(|| cache().get(id).cloned());
        if let Some(policy) = known {
            return Ok(policy);
        }
        let uploaded = self.uploaded(id).await?;
        let policy = compile(uploaded["policyContent"].as_str().unwrap_or_default()).await?;
        cache().insert(id.to_owned(), policy.clone());
        Ok(policy)
    }

    pub(super) async fn uploaded(&self, id: &str) -> Result<Value, Error> {
        let row: Option<Row> = sqlx::query_as(
            "SELECT number, id, source, metadata, developer, created_at FROM policy_sources
             WHERE id = $1",
        )
        .bind(label("policyId", id)?)
        .fetch_optional(self.database.pool())
        .await
        .db()?;
        let missing = || Error::new(ErrorKind::NotFound, format!("there is no policy {id:?}"));
        row.and_then(|row| show(row).1).ok_or_else(missing)
    }

    pub(super) async fn uploads(&self, page: &Page) -> Result<Value, Error> {
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT number, id, source, metadata, developer, created_at FROM policy_sources
             WHERE number < $1 ORDER BY number DESC LIMIT $2",
        )
        .bind(page.before())
        .bind(page.rows())
        .fetch_all(self.database.pool())
        .await
        .db()?;
        Ok(page.answer(rows.into_iter().map(show)))
    }
}
