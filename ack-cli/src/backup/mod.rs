//! `ack backup` and `ack restore`.

pub(crate) mod advice;
mod checked;
mod manifest;
mod placing;
mod recover;
mod restore;
mod site;
mod take;

pub(crate) use restore::Restore;
pub(crate) use take::Backup;
