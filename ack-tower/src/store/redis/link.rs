//! One shared connection, made anew when it breaks or falls silent.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult,
    ServerErrorKind,
};

use crate::store::StoreError;

#[derive(Clone)]
pub(super) enum Target {
    Node(Box<Client>),
    Cluster(Box<ClusterClient>),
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
        StoreError::new(format!("Redis at {}: {cause}", self.address))
    }

    pub(super) async fn ready(&self) -> Result<(), StoreError> {
        self.connection().await.map(drop).map_err(|cause| self.failure(&cause))
    }

    /// Sends a command that is safe to repeat: a connection may have been closed while idle.
    pub(super) async fn send<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        match self.send_once(self.connection().await?, command).await {
            Err(error) if error.is_connection_dropped() && !error.is_timeout() => {}
            answer => return answer,
        }
        self.send_once(self.connection().await?, command).await
    }

    async fn send_once<T: FromRedisValue>(
        &self,
        (connecting, mut connection): (Connecting, Connection),
        command: &Cmd,
    ) -> RedisResult<T> {
        let answer = within(self.timeout, async {
            match &mut connection {
                Connection::Node(node) => command.query_async(node).await,
                Connection::Cluster(cluster) => command.query_async(cluster).await,
            }
        });
        answer.await.inspect_err(|error| {
            // After a failover, the old primary says READONLY and its name leads to the new one.
            let demoted = error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly);
            let broken = error.is_io_error() || error.is_unrecoverable_error() || demoted;
            // A cluster's client replaces a node's broken connection by itself.
            if error.is_timeout() || broken && matches!(self.target, Target::Node(_)) {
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

impl Target {
    async fn connect(self) -> RedisResult<Connection> {
        Ok(match self {
            Self::Node(client) => {
                let untimed = AsyncConnectionConfig::new().set_connection_timeout(None);
                let untimed = untimed.set_response_timeout(None);
                Connection::Node(
                    client.get_multiplexed_async_connection_with_config(&untimed).await?,
                )
            }
            Self::Cluster(client) => Connection::Cluster(client.get_async_connection().await?),
        })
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
