//! Rego policies, evaluated in process.

mod built_ins;
mod calls;
#[cfg(test)]
mod opa_tests;
mod program;
#[cfg(test)]
mod tests;

use std::fmt;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::{Decision, Policy, PolicyInput};
use crate::{BoxError, Error, ErrorKind};
use program::Program;

/// One evaluation per core, so that slow policies cannot fill Tokio's blocking pool.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

/// A policy in Rego v1.
///
/// The rule `allow` decides, and only `true` allows. An optional rule `reason`, a string or a set
/// of strings, says why. The `input` is [`PolicyInput::to_json`]. Clones share the program, so a
/// [`reload`](Self::reload) reaches every layer that holds one.
///
/// Needs the feature `rego`.
///
/// ```
/// # use ack_tower::policy::{Policy, PolicyInput, Rego};
/// # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
/// let policy = Rego::new("reports.rego", "package reports\nallow if input.trust >= 50")?;
/// let input = PolicyInput::new("GET", "/report").with_trust(60);
/// assert!(policy.decide(&input).await?.is_allowed());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Rego {
    program: Arc<RwLock<Arc<Program>>>,
    files: Arc<[PathBuf]>,
    time_limit: Duration,
}

impl Rego {
    /// Compiles a policy. Errors give `name` and the line.
    pub fn new(name: &str, source: &str) -> Result<Self, Error> {
        Ok(Self::of(Program::compile(&[(name.to_owned(), source.to_owned())])?, Arc::default()))
    }

    /// Reads and compiles a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_all([path])
    }

    /// Reads and compiles several files. The package of the first one decides.
    pub fn open_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let files: Arc<[PathBuf]> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        Ok(Self::of(read(&files)?, files))
    }

    fn of(program: Program, files: Arc<[PathBuf]>) -> Self {
        let program = Arc::new(RwLock::new(Arc::new(program)));
        Self { program, files, time_limit: Duration::from_secs(1) }
    }

    /// How long a rule may run before it is stopped with an error. The default is one second.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Reads the files again. This blocks. After an error, the old policy stays in force.
    pub fn reload(&self) -> Result<(), Error> {
        if self.files.is_empty() {
            return Err(Error::invalid("this policy came from no file; use Rego::replace"));
        }
        read(&self.files).map(|program| self.install(program))
    }

    /// Puts another policy in this one's place. After an error, the old one stays in force.
    pub fn replace(&self, name: &str, source: &str) -> Result<(), Error> {
        Program::compile(&[(name.to_owned(), source.to_owned())]).map(|new| self.install(new))
    }

    fn install(&self, program: Program) {
        *self.program.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(program);
    }
}

fn read(files: &[PathBuf]) -> Result<Program, Error> {
    let read_one = |path: &PathBuf| match std::fs::read_to_string(path) {
        Ok(source) => Ok((path.display().to_string(), source)),
        Err(error) => Err(Error::new(ErrorKind::Io, format!("cannot read {path:?}: {error}"))),
    };
    Program::compile(&files.iter().map(read_one).collect::<Result<Vec<_>, _>>()?)
}

#[async_trait]
impl Policy for Rego {
    async fn decide(&self, input: &PolicyInput) -> Result<Decision, BoxError> {
        let core = CORES.acquire().await?;
        let program = Arc::clone(&self.program.read().unwrap_or_else(PoisonError::into_inner));
        let (input, time_limit) = (input.to_json(), self.time_limit);
        let evaluate = move || {
            let _held_even_if_the_caller_leaves = core;
            program.evaluate(&input, time_limit)
        };
        tokio::task::spawn_blocking(evaluate).await?
    }
}

impl fmt::Debug for Rego {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rego").field("files", &self.files).finish_non_exhaustive()
    }
}
