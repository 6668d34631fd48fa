//! Registered agents.

use ack_axum::policy::{NewAgent, Registration};
use ack_axum::proto::{Did, Token};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::any::AnyRow;
use sqlx::{Any, Executor, Row};

use super::page::{Page, time};
use super::{PolicyService, label, new_secret};
use crate::error::QueryResult;
use crate::{Error, ErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Active,
    Inactive,
}

impl Status {
    fn as_str(self) -> &'static str {
        if self == Self::Active { "active" } else { "inactive" }
    }
}

/// An agent, as `GET /agents/{did}` shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    #[serde(skip)]
    number: i64,
    did: String,
    name: String,
    description: String,
    pub(super) capabilities: Vec<String>,
    pub(super) trust_score: u8,
    pub(super) status: Status,
    pub(super) vc: String,
    #[serde(rename = "orgID")]
    organization: Did,
    #[serde(rename = "developerDID")]
    pub(super) developer: Did,
    created_at: String,
    updated_at: String,
}

/// The body of `PUT /agents/{did}`. The trust score and the capabilities are our additions.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Change {
    description: Option<String>,
    status: Option<Status>,
    trust_score: Option<u8>,
    capabilities: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Filter {
    status: Option<Status>,
    capabilities: Option<String>,
}

fn capability_list(capabilities: &[String]) -> Result<String, Error> {
    if capabilities.len() > 256 {
        return Err(Error::invalid("an agent has at most 256 capabilities"));
    }
    capabilities.iter().try_for_each(|name| label("capabilities", name).map(drop))?;
    Ok(json!(capabilities).to_string())
}

pub(super) fn not_registered(did: &Did) -> Error {
    Error::new(ErrorKind::NotFound, format!("{did} is not registered"))
}

impl PolicyService {
    /// Registers an agent, with the default trust score. A DID that is taken is a
    /// [`Conflict`](ErrorKind::Conflict).
    pub async fn register(&self, agent: &NewAgent) -> Result<Registration, Error> {
        let name = label("agentName", agent.name())?;
        let did = match agent.did() {
            Some(did) => did.clone(),
            None => self.did_for(name)?,
        };
        let developer = agent.developer().unwrap_or(&self.settings.did);
        let (credential, trust) = (new_secret("vc"), self.settings.default_trust);
        let mut transaction = self.database.lock(did.canonical()).await?;
        let added = sqlx::query(
            "INSERT INTO policy_agents (did, name, description, capabilities, trust, status,
                                        credential, developer, created_at, updated_at)
             VALUES ($1, $2, '', $3, $4, 'active', $5, $6, $7, $7) ON CONFLICT (did) DO NOTHING",
        )
        .bind(did.canonical())
        .bind(name)
        .bind(capability_list(agent.capabilities())?)
        .bind(i64::from(trust))
        .bind(&credential)
        .bind(developer.canonical())
        .bind(self.now())
        .execute(&mut *transaction)
        .await
        .db()?;
        if added.rows_affected() == 0 {
            return Err(Error::new(ErrorKind::Conflict, format!("{did} is already registered")));
        }
        let details = json!({"capabilities": agent.capabilities()});
        let entry = json!({"agentDid": did.canonical(), "trustScore": trust, "details": details});
        self.record(&mut *transaction, "REGISTER", entry).await?;
        transaction.commit().await.db()?;
        Ok(Registration::new(did, Token::new(credential)).with_developer(developer.clone()))
    }

    fn did_for(&self, name: &str) -> Result<Did, Error> {
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        if name.is_empty() {
            return Err(Error::invalid("`agentName` must hold an ASCII letter or a digit"));
        }
        Ok(format!("{}:{}", self.settings.did.canonical(), name.to_ascii_lowercase()).parse()?)
    }

    /// The registration of an agent that was registered earlier.
    pub async fn registration(&self, did: &Did) -> Result<Registration, Error> {
        let agent = self.agent(self.database.pool(), did).await?;
        let agent = agent.ok_or_else(|| not_registered(did))?;
        Ok(Registration::new(did.clone(), Token::new(agent.vc)).with_developer(agent.developer))
    }

    /// Sets an agent's trust score, from 0 to 100. It counts from the next decision on.
    pub async fn set_trust(&self, did: &Did, trust: u8) -> Result<(), Error> {
        self.update(did, Change { trust_score: Some(trust), ..Change::default() }).await.map(drop)
    }

    /// Replaces an agent's capabilities.
    pub async fn set_capabilities(
        &self,
        did: &Did,
        capabilities: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<(), Error> {
        let capabilities = Some(capabilities.into_iter().map(Into::into).collect());
        self.update(did, Change { capabilities, ..Change::default() }).await.map(drop)
    }

    /// Switches an agent on or off. One that is off gets no token, and those it has are denied.
    pub async fn set_active(&self, did: &Did, active: bool) -> Result<(), Error> {
        let status = Some(if active { Status::Active } else { Status::Inactive });
        self.update(did, Change { status, ..Change::default() }).await.map(drop)
    }

    pub(super) async fn update(&self, did: &Did, change: Change) -> Result<Value, Error> {
        let Change { description, status, trust_score, capabilities } = change;
        let mut details = serde_json::Map::from_iter([
            ("description".to_owned(), json!(description)),
            ("status".to_owned(), json!(status)),
            ("trustScore".to_owned(), json!(trust_score)),
            ("capabilities".to_owned(), json!(capabilities)),
        ]);
        details.retain(|_, value| !value.is_null());
        if details.is_empty() {
            return Err(Error::invalid("give description, status, trustScore or capabilities"));
        } else if trust_score > Some(100) {
            return Err(Error::invalid("a trust score must be from 0 to 100"));
        } else if description.as_ref().is_some_and(|text| text.len() > 8192 || text.contains('\0'))
        {
            return Err(Error::invalid("`description` must be text of at most 8192 bytes"));
        }
        let mut transaction = self.database.lock(did.canonical()).await?;
        let old = self.agent(&mut *transaction, did).await?.ok_or_else(|| not_registered(did))?;
        let trust = i64::from(trust_score.unwrap_or(old.trust_score));
        sqlx::query(
            "UPDATE policy_agents
             SET description = $1, status = $2, trust = $3, capabilities = $4, updated_at = $5
             WHERE did = $6",
        )
        .bind(description.unwrap_or(old.description))
        .bind(status.unwrap_or(old.status).as_str())
        .bind(trust)
        .bind(capability_list(&capabilities.unwrap_or(old.capabilities))?)
        .bind(self.now())
        .bind(did.canonical())
        .execute(&mut *transaction)
        .await
        .db()?;
        let delta = trust - i64::from(old.trust_score);
        let entry =
            json!({"agentDid": old.did, "trustScore": trust, "delta": delta, "details": details});
        self.record(&mut *transaction, "UPDATE", entry).await?;
        transaction.commit().await.db()?;
        let updated: Vec<_> = details.keys().collect();
        Ok(json!({"agentDid": old.did, "developerDid": old.developer, "updated": updated}))
    }

    pub(super) async fn agent(
        &self,
        connection: impl Executor<'_, Database = Any>,
        did: &Did,
    ) -> Result<Option<Record>, Error> {
        let query = sqlx::query("SELECT * FROM policy_agents WHERE did = $1").bind(did.canonical());
        query.fetch_optional(connection).await.db()?.map(|row| self.read(&row)).transpose().db()
    }

    pub(super) async fn agents(&self, filter: &Filter, page: &Page) -> Result<Value, Error> {
        let rows = sqlx::query(
            "SELECT * FROM policy_agents WHERE number < $1 AND $2 IN ('', status)
             ORDER BY number DESC LIMIT $3",
        )
        .bind(page.before())
        .bind(filter.status.map_or("", Status::as_str))
        .bind(page.rows())
        .fetch_all(self.database.pool())
        .await
        .db()?;
        let agents: Vec<_> =
            rows.iter().map(|row| self.read(row)).collect::<Result<_, _>>().db()?;
        Ok(page.answer(agents.into_iter().map(|agent| {
            let mut wanted = filter.capabilities.iter().flat_map(|list| list.split(','));
            let fits = wanted.all(|name| agent.capabilities.iter().any(|has| has == name.trim()));
            (agent.number, fits.then(|| json!(agent)))
        })))
    }

    fn read(&self, row: &AnyRow) -> Result<Record, sqlx::Error> {
        let text = |column| row.try_get::<String, _>(column);
        let number = |column| row.try_get::<i64, _>(column);
        Ok(Record {
            number: number("number")?,
            did: text("did")?,
            name: text("name")?,
            description: text("description")?,
            capabilities: serde_json::from_str(&text("capabilities")?).map_err(damaged)?,
            trust_score: number("trust")?.try_into().map_err(damaged)?,
            status: if text("status")? == "active" { Status::Active } else { Status::Inactive },
            vc: text("credential")?,
            organization: self.settings.did.clone(),
            developer: text("developer")?.parse::<Did>().map_err(damaged)?,
            created_at: time(number("created_at")?),
            updated_at: time(number("updated_at")?),
        })
    }
}

fn damaged(error: impl Into<ack_axum::BoxError>) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}
