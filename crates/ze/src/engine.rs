//! The hardware that a queue feeds.

use std::collections::BTreeMap;
use std::sync::Mutex;

use offload_core::backend::lock;
use ze_sys::{
    ze_command_queue_desc_t, ze_command_queue_group_properties_t,
    ze_command_queue_group_property_flag_t as Flag, ze_command_queue_mode_t,
    ze_command_queue_priority_t as RawPriority,
};

use crate::{Error, ErrorKind, Priority, Result};

/// What runs a queue's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Runs kernels, copies and fills. Its queues pass large uploads and downloads to the copy engine.
    #[default]
    Compute,
    /// Runs copies and fills, beside the kernels of other queues, and refuses kernels. On a device
    /// that has no copy engine, the compute engine stands in.
    Copy,
}

/// The command queue group that serves as an [`Engine`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueGroup {
    pub engine: Engine,
    pub ordinal: u32,
    pub max_pattern_bytes: usize,
    pub hardware_queues: u32,
}

/// A queue's share of one of a group's hardware queues. Those run their work in order, so a queue
/// that waits holds up all that share one with it.
#[derive(Debug)]
pub(crate) struct HardwareQueue {
    pub group: QueueGroup,
    index: u32,
    pub priority: Priority,
    users: &'static Users,
}

/// How many queues feed each of a group's hardware queues, by its index.
type Users = Mutex<BTreeMap<u32, usize>>;

impl Drop for HardwareQueue {
    fn drop(&mut self) {
        *lock(self.users).entry(self.index).or_insert(1) -= 1;
    }
}

impl HardwareQueue {
    /// Describes a command queue or an immediate list that feeds it.
    pub fn describe(&self) -> ze_command_queue_desc_t {
        tagged!(ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
            ordinal: self.group.ordinal,
            index: self.index,
            mode: ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority: match self.priority {
                Priority::Low => RawPriority::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
                Priority::High => RawPriority::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
                _ => RawPriority::ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
            },
        })
    }
}

/// A device's groups, one for each [`Engine`].
pub(crate) struct Engines {
    compute: QueueGroup,
    copy: QueueGroup,
    compute_users: Users,
    copy_users: Users,
}

impl Engines {
    pub fn choose(groups: &[ze_command_queue_group_properties_t]) -> Result<Self> {
        let computes = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        let copies = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let first_that_does = |wanted: Flag, engine| {
            let (ordinal, group) = (0..).zip(groups).find(|(_, group)| {
                group.numQueues > 0 && Flag(group.flags) & (computes | copies) == wanted
            })?;
            Some(QueueGroup {
                engine,
                ordinal,
                max_pattern_bytes: group.maxMemoryFillPatternSize,
                hardware_queues: group.numQueues,
            })
        };
        let compute = first_that_does(computes | copies, Engine::Compute).ok_or_else(|| {
            let message = "a device has no engine that runs both kernels and copies";
            Error::new(ErrorKind::Unsupported, message)
        })?;
        let copy = first_that_does(copies, Engine::Copy).unwrap_or(QueueGroup {
            engine: Engine::Copy,
            ..compute
        });
        Ok(Self {
            compute,
            copy,
            compute_users: Users::default(),
            copy_users: Users::default(),
        })
    }

    /// The hardware queue of `engine` that the fewest queues feed.
    pub fn least_used(&'static self, engine: Engine, priority: Priority) -> HardwareQueue {
        let count = self.group(engine).hardware_queues;
        self.share(engine, priority, |users| {
            (0..count)
                .min_by_key(|index| users.get(index).unwrap_or(&0))
                .unwrap_or(0)
        })
    }

    /// The hardware queue of `engine` that has `index`.
    pub fn at(
        &'static self,
        engine: Engine,
        index: u32,
        priority: Priority,
    ) -> Result<HardwareQueue> {
        let count = self.group(engine).hardware_queues;
        if index >= count {
            let message =
                format!("`Engine::{engine:?}` has no hardware queue {index}: it has {count}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(self.share(engine, priority, |_| index))
    }

    fn share(
        &'static self,
        engine: Engine,
        priority: Priority,
        choose: impl FnOnce(&BTreeMap<u32, usize>) -> u32,
    ) -> HardwareQueue {
        let group = self.group(engine);
        let users = match group.ordinal == self.compute.ordinal {
            true => &self.compute_users,
            false => &self.copy_users,
        };
        let mut counts = lock(users);
        let index = choose(&counts);
        *counts.entry(index).or_default() += 1;
        HardwareQueue {
            group,
            index,
            priority,
            users,
        }
    }

    pub fn group(&self, engine: Engine) -> QueueGroup {
        match engine {
            Engine::Compute => self.compute,
            Engine::Copy => self.copy,
        }
    }

    pub fn has_copy_engine(&self) -> bool {
        self.copy.ordinal != self.compute.ordinal
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_driver_is_told_the_group_the_index_and_the_priority() -> Result<()> {
        let copies = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let computes = copies | Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        let groups = [computes, copies].map(|flags| ze_command_queue_group_properties_t {
            flags: flags.0,
            numQueues: 3,
            ..Default::default()
        });
        let engines = Box::leak(Box::new(Engines::choose(&groups)?));
        for (priority, raw) in [
            (
                Priority::Low,
                RawPriority::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
            ),
            (
                Priority::Normal,
                RawPriority::ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
            ),
            (
                Priority::High,
                RawPriority::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
            ),
        ] {
            let desc = engines.at(Engine::Copy, 2, priority)?.describe();
            assert_eq!((desc.ordinal, desc.index, desc.priority), (1, 2, raw));
        }
        Ok(())
    }
}
