//! Fresh identifiers.

use uuid::Uuid;

/// A random UUID: 122 bits from the operating system.
pub(crate) fn uuid() -> Uuid {
    Uuid::new_v4()
}
