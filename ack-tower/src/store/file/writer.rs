//! The thread that owns the file: commits calls in groups, drops expired records, recovers.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use redb::{Database, ReadableTable};
use tokio::sync::oneshot;

use super::folder::Access;
use super::step::{Outcome, RECORDS, Record, Slot, Step};
use crate::proto::{Timestamp, random};
use crate::store::{KEPT_PAST_EXPIRY, StoreError};
use crate::{BoxError, Error};

/// The most calls in one commit.
const GROUP: usize = 1024;
/// How many records each write checks for expiry. At most about one record in this many is dead.
const SWEPT_PER_WRITE: usize = 8;
/// How long a file stays closed after a failure.
const PAUSE: Duration = Duration::from_millis(250);

type Reply = Result<Outcome, StoreError>;
type Records<'a> = redb::Table<'a, Slot, (u64, &'static [u8])>;
type Open = Box<dyn Fn() -> Result<Database, Error> + Send>;

pub(super) struct Job {
    pub(super) step: Step,
    pub(super) reply: oneshot::Sender<Reply>,
}

struct Outage {
    cause: String,
    since: Instant,
}

pub(super) struct Writer {
    // The order matters: the file closes before `open` gives up the folder.
    database: Result<Database, Outage>,
    open: Open,
    access: Access,
    /// A commit that fails may still have reached the disk. These are the records from before it.
    undo: HashMap<Slot, Option<Record>>,
    /// Give-backs that failed. Each follows a granted claim, so there are few.
    owed: Vec<Step>,
    sweep_from: Slot,
}

impl Writer {
    pub(super) fn new(open: Open, access: Access) -> Result<Self, Error> {
        // A server that restarts often must not sweep only the start of the table.
        let mut sweep_from = Slot::default();
        sweep_from[..16].copy_from_slice(random::uuid().as_bytes());
        Ok(Self {
            database: Ok(open()?),
            open,
            access,
            undo: HashMap::new(),
            owed: Vec::new(),
            sweep_from,
        })
    }

    pub(super) fn run(mut self, queue: &Receiver<Job>) {
        loop {
            let first = match &self.database {
                Ok(_) => queue.recv().map_err(RecvTimeoutError::from),
                Err(_) => queue.recv_timeout(PAUSE),
            };
            let closing = matches!(first, Err(RecvTimeoutError::Disconnected));
            if let Err(outage) = &self.database
                && (closing || outage.since.elapsed() >= PAUSE)
            {
                self.database = self.recover().map_err(Outage::new);
            }
            match first {
                Ok(first) => self.serve([first].into_iter().chain(queue.try_iter()).take(GROUP)),
                Err(_) if closing => return,
                Err(_) => {}
            }
        }
    }

    fn serve(&mut self, jobs: impl Iterator<Item = Job>) {
        // Nobody would be served for a claim whose caller has gone.
        let wanted = |job: &Job| !(matches!(job.step, Step::Claim(..)) && job.reply.is_closed());
        let (steps, replies): (Vec<_>, Vec<_>) =
            jobs.filter(wanted).map(|job| (job.step, job.reply)).unzip();

        if let Ok(database) = &self.database {
            match commit(database, &steps, &mut self.undo, &mut self.sweep_from) {
                Ok(answers) => {
                    for (reply, answer) in replies.into_iter().zip(answers) {
                        let _ = reply.send(answer);
                    }
                    return;
                }
                Err(cause) => {
                    log(
                        || tracing::error!(%cause, "the file store cannot write, and will keep trying"),
                    );
                    self.database = Err(Outage::new(cause));
                }
            }
        }
        if let Err(Outage { cause, .. }) = &self.database {
            for reply in replies {
                let _ =
                    reply.send(Err(StoreError::new(format!("the file store is down: {cause}"))));
            }
        }
        self.owed.extend(steps.into_iter().filter(|step| matches!(step, Step::GiveBack(..))));
        // Another process may change these records first. To undo that could free a spent use.
        if self.access == Access::Shared {
            self.undo.clear();
            self.owed.clear();
        }
    }

    fn recover(&mut self) -> Result<Database, BoxError> {
        let database = (self.open)()?;
        let write = begin(&database)?;
        let mut records = write.open_table(RECORDS)?;
        for (slot, record) in &self.undo {
            replace(&mut records, *slot, record.as_ref())?;
        }
        drop(records);
        write.commit()?;
        commit(&database, &self.owed, &mut self.undo, &mut self.sweep_from)?;
        self.undo.clear();
        self.owed.clear();
        log(|| tracing::info!("the file store is open again"));
        Ok(database)
    }
}

impl Outage {
    fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), since: Instant::now() }
    }
}

/// With its default settings, `tracing-subscriber` panics when its log is on the full disk too.
/// That must not end this thread.
fn log(event: impl FnOnce()) {
    catch_unwind(AssertUnwindSafe(event)).ok();
}

fn begin(database: &Database) -> Result<redb::WriteTransaction, redb::Error> {
    let mut write = database.begin_write()?;
    // In one phase, damage to the last commit looks like a crash during it, and it is rolled back.
    write.set_two_phase_commit(true);
    Ok(write)
}

/// Applies the steps in order, in one transaction. After a failure, `undo` holds what they replaced.
fn commit(
    database: &Database,
    steps: &[Step],
    undo: &mut HashMap<Slot, Option<Record>>,
    sweep_from: &mut Slot,
) -> Result<Vec<Reply>, redb::Error> {
    let write = begin(database)?;
    let mut records = write.open_table(RECORDS)?;
    let (mut answers, mut writes, mut now) = (Vec::with_capacity(steps.len()), 0, Timestamp::MAX);
    for step in steps {
        let live = |slot, now: Timestamp| {
            let record = records.get(slot)?;
            let record = record.as_ref().map(|record| record.value());
            let live = record.filter(|(until, _)| now < Timestamp::from_unix(*until));
            Ok::<_, redb::Error>(live.map(|(_, value)| Bytes::copy_from_slice(value)))
        };
        let mut planned = Vec::new();
        answers.push(step.plan(live, &mut planned)?);
        for (slot, record) in planned {
            let old = replace(&mut records, slot, record.as_ref())?;
            undo.entry(slot).or_insert(old);
            writes += 1;
        }
        now = now.min(step.now());
    }
    if writes == 0 {
        drop(records);
        write.abort()?;
        return Ok(answers);
    }
    *sweep_from = sweep(&mut records, *sweep_from, writes * SWEPT_PER_WRITE, now)?;
    drop(records);
    write.commit()?;
    undo.clear();
    Ok(answers)
}

/// Fills or empties a slot, and yields what it held.
fn replace(
    records: &mut Records<'_>,
    slot: Slot,
    record: Option<&Record>,
) -> Result<Option<Record>, redb::Error> {
    let old = match record {
        Some((until, value)) => records.insert(slot, (*until, &value[..]))?,
        None => records.remove(slot)?,
    };
    Ok(old.map(|old| (old.value().0, Bytes::copy_from_slice(old.value().1))))
}

/// Drops the expired ones among `count` neighbouring records, and says where to go on.
fn sweep(
    records: &mut Records<'_>,
    from: Slot,
    count: usize,
    now: Timestamp,
) -> Result<Slot, redb::Error> {
    let next = records.range(from..)?.nth(count).transpose()?.map(|(slot, _)| slot.value());
    let kept_after = (now - KEPT_PAST_EXPIRY).unix();
    records.retain_in(from..next.unwrap_or([0xff; 17]), |_, (until, _)| until > kept_after)?;
    Ok(next.unwrap_or_default())
}
