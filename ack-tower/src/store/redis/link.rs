//! One shared connection, made anew when it breaks or falls silent.

use std::io;
use std::num::NonZeroU8;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, select_ok};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::SentinelClient;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError,
    RedisResult, ServerErrorKind, Value,
};

use crate::store::StoreError;

#[derive(Clone)]
pub(super) enum Target {
    Node(Box<Client>),
    Cluster(Box<ClusterClient>),
    Sentinels(Vec<Arc<tokio::sync::Mutex<SentinelClient>>>),
}

#[derive(Clone)]
enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// Callers wait for one attempt to connect together, rather than each for its own.
type Connecting = Arc<Shared<BoxFuture<'static, RedisResult<Connection>>>>;

pub(super) struct Link {
    /// Host and port, for messages.
    pub(super) address: String,
    target: Target,
    timeout: Duration,
    current: Mutex<Option<Connecting>>,
}

impl Link {
    pub(super) fn new(address: String, target: Target, timeout: Duration) -> Self {
        Self { address, target, timeout, current: Mutex::default() }
    }

    pub(super) fn failure(&self, cause: &RedisError) -> StoreError {
        let is_moved = cause.kind() == ErrorKind::Server(ServerErrorKind::Moved);
        let hint = if is_moved { "; on a cluster, the user needs +cluster|slots" } else { "" };
        StoreError::new(format!("Redis at {}: {cause}{hint}", self.address))
    }

    pub(super) async fn ready(&self) -> Result<(), StoreError> {
        self.connection().await.map(drop).map_err(|cause| self.failure(&cause))
    }

    /// Sends a command that is safe to repeat: a connection may have been closed while idle.
    pub(super) async fn send<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        self.twice(|connection| connection.query(command)).await
    }

    /// The same, and fails unless `replicas` have what the command wrote to `key`.
    pub(super) async fn send_and_wait<T: FromRedisValue>(
        &self,
        command: &Cmd,
        key: &str,
        replicas: NonZeroU8,
    ) -> RedisResult<T> {
        let mut pipeline = redis::pipe();
        pipeline.add_command(command.clone());
        // WAIT covers this connection's writes, and a repeated step may find its work done.
        pipeline.cmd("SET").arg((format!("{key}:w"), "", "EX", 1));
        let patience = u64::try_from(self.timeout.as_millis() / 2).unwrap_or(u64::MAX).max(1);
        pipeline.cmd("WAIT").arg((replicas.get(), patience));
        self.twice(|connection| connection.query_replicated(&pipeline, replicas)).await
    }

    async fn twice<T: FromRedisValue, F: Future<Output = RedisResult<Value>>>(
        &self,
        query: impl Fn(Connection) -> F,
    ) -> RedisResult<T> {
        let is_stale = |error: &RedisError| {
            (error.is_connection_dropped() && !error.is_timeout()) || is_demoted(error)
        };
        let answer = match self.once(self.connection().await?, &query).await {
            Err(error) if is_stale(&error) => self.once(self.connection().await?, &query).await,
            answer => answer,
        };
        Ok(redis::from_redis_value(answer?)?)
    }

    async fn once<F: Future<Output = RedisResult<Value>>>(
        &self,
        (connecting, connection): (Connecting, Connection),
        query: impl Fn(Connection) -> F,
    ) -> RedisResult<Value> {
        within(self.timeout, query(connection)).await.inspect_err(|error| {
            let broken = error.is_io_error() || error.is_unrecoverable_error() || is_demoted(error);
            // A cluster's client replaces a node's broken connection by itself.
            if error.is_timeout() || broken && !matches!(self.target, Target::Cluster(_)) {
                self.discard(&connecting);
            }
        })
    }

    async fn connection(&self) -> RedisResult<(Connecting, Connection)> {
        let connect =
            || within(self.timeout, self.target.clone().connect()).boxed().shared().into();
        let connecting = self.current().get_or_insert_with(connect).clone();
        let connection =
            Shared::clone(&connecting).await.inspect_err(|_| self.discard(&connecting))?;
        Ok((connecting, connection))
    }

    fn discard(&self, failed: &Connecting) {
        self.current().take_if(|current| Arc::ptr_eq(current, failed));
    }

    fn current(&self) -> MutexGuard<'_, Option<Connecting>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// After a failover, the old primary says READONLY, and its name or the sentinels lead to the new
/// one. Redis 6 has the word inside a script's error.
pub(super) fn is_demoted(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly)
        || error.to_string().contains("-READONLY ")
}

impl Connection {
    async fn query(self, command: &Cmd) -> RedisResult<Value> {
        match self {
            Self::Node(mut node) => command.query_async(&mut node).await,
            Self::Cluster(mut cluster) => command.query_async(&mut cluster).await,
        }
    }

    async fn query_replicated(self, pipeline: &Pipeline, wanted: NonZeroU8) -> RedisResult<Value> {
        let answers = match self {
            Self::Node(mut node) => node.req_packed_commands(pipeline, 0, 3).await?,
            Self::Cluster(mut cluster) => cluster.req_packed_commands(pipeline, 0, 3).await?,
        };
        let answers =
            answers.into_iter().map(Value::extract_error).collect::<RedisResult<Vec<_>>>()?;
        match <[Value; 3]>::try_from(answers) {
            Ok([answer, _, Value::Int(replicas)]) if replicas >= wanted.get().into() => Ok(answer),
            // A primary that has lost its replicas may have been replaced, so look for it anew.
            _ => {
                let cause = format!("fewer than {wanted} replicas have the change");
                Err(io::Error::new(io::ErrorKind::TimedOut, cause).into())
            }
        }
    }
}

impl Target {
    async fn connect(self) -> RedisResult<Connection> {
        let client = match self {
            Self::Cluster(client) => {
                return Ok(Connection::Cluster(client.get_async_connection().await?));
            }
            Self::Node(client) => *client,
            // All are asked at once, so that a silent one takes no time.
            Self::Sentinels(sentinels) => {
                let ask = |sentinel: Arc<tokio::sync::Mutex<SentinelClient>>| {
                    async move { sentinel.lock().await.async_get_client().await }.boxed()
                };
                select_ok(sentinels.into_iter().map(ask)).await?.0
            }
        };
        let untimed = AsyncConnectionConfig::new().set_connection_timeout(None);
        let untimed = untimed.set_response_timeout(None);
        Ok(Connection::Node(client.get_multiplexed_async_connection_with_config(&untimed).await?))
    }
}

async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = RedisResult<T>>,
) -> RedisResult<T> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| {
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {timeout:?}")).into())
    })
}
