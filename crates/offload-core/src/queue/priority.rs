//! How urgent a queue is.

/// How a device ranks a queue's work against that of other queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// For work in the background.
    Low,
    /// What a queue has unless it asks.
    #[default]
    Normal,
    /// For work that something is waiting for.
    High,
}

/// CUDA's scale, on which lower numbers are more urgent. Its driver clamps them to the device's range.
impl From<Priority> for i32 {
    fn from(priority: Priority) -> Self {
        match priority {
            Priority::Low => 100,
            Priority::Normal => 0,
            Priority::High => -100,
        }
    }
}
