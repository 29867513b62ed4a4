//! Live handles: who owns whom, what pending work uses, and which leaks are excused.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};

use super::clock::Point;
use super::{Clock, QueueId, Refused, State};
use crate::ledger::{Excuse, Resource, ViolationKind};

/// What a driver hands out. Never reused and never a valid address, so a stale one is recognised
/// with no record of the dead.
pub(crate) type Handle = u64;

const FIRST_HANDLE: Handle = 0x0051_0000_0000_0000;
const HANDLE_STEP: Handle = 16;

/// Something that the application must give back.
pub(crate) struct Object {
    /// Its name in the ledger, such as "stream".
    pub kind: &'static str,
    pub device: Option<usize>,
    /// What must outlive it.
    pub parent: Option<Handle>,
    /// What it is a counted reference to. It is excused when a child of that object is.
    pub refers_to: Option<Handle>,
    /// Whether it is the driver's own, and so never a leak.
    pub internal: bool,
    pub bytes: u64,
    pub excuse: Option<Excuse>,
    /// Its last use on each queue.
    pub(super) uses: Clock,
    origin: (&'static str, u64),
    data: Box<dyn Any + Send>,
}

impl Object {
    /// An object that carries the driver's `data`, whose type is the handle's type.
    pub fn new(kind: &'static str, data: impl Any + Send) -> Self {
        Self {
            kind,
            device: None,
            parent: None,
            refers_to: None,
            internal: false,
            bytes: 0,
            excuse: None,
            uses: Clock::default(),
            origin: ("", 0),
            data: Box::new(data),
        }
    }

    pub fn on(self, device: usize) -> Self {
        Self {
            device: Some(device),
            ..self
        }
    }

    pub fn child_of(self, parent: Handle) -> Self {
        Self {
            parent: Some(parent),
            ..self
        }
    }

    pub fn internal(self) -> Self {
        Self {
            internal: true,
            ..self
        }
    }

    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.downcast_ref()
    }
}

#[derive(Default)]
pub(crate) struct Objects {
    live: BTreeMap<Handle, Object>,
    /// Each object's first parent, and the object. It can lose its parent, but gets no other.
    families: BTreeSet<(Handle, Handle)>,
    issued: u64,
}

impl Objects {
    pub fn get(&self, handle: Handle) -> Option<&Object> {
        self.live.get(&handle)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut Object> {
        self.live.get_mut(&handle)
    }

    /// The data of a live `T`. Unlike [`State::object`], a miss is no violation.
    pub fn data<T: Any>(&mut self, handle: Handle) -> Option<&mut T> {
        self.live.get_mut(&handle)?.data.downcast_mut()
    }

    pub fn children(&self, parent: Handle) -> impl Iterator<Item = (Handle, &Object)> {
        let born = self.families.range((parent, 0)..=(parent, Handle::MAX));
        born.filter_map(move |&(_, child)| {
            let object = self.live.get(&child)?;
            (object.parent == Some(parent)).then_some((child, object))
        })
    }

    pub fn was_destroyed(&self, handle: Handle) -> bool {
        (FIRST_HANDLE..FIRST_HANDLE + self.issued * HANDLE_STEP).contains(&handle)
            && handle.is_multiple_of(HANDLE_STEP)
            && !self.live.contains_key(&handle)
    }
}

impl State {
    pub fn create(&mut self, mut object: Object) -> Handle {
        let handle = FIRST_HANDLE + self.objects.issued * HANDLE_STEP;
        self.objects.issued += 1;
        object.origin = (self.function, self.history.total);
        (self.objects.families).extend(object.parent.map(|parent| (parent, handle)));
        self.objects.live.insert(handle, object);
        handle
    }

    /// The data of a handle that the application passed in, which must be a live `T`.
    pub fn object<T: Any>(&mut self, handle: Handle) -> Result<&mut T, Refused> {
        self.check::<T>(handle, ViolationKind::UseAfterFree)?;
        self.objects.data(handle).ok_or(Refused)
    }

    /// As [`object`](Self::object), for a destructor: a stale handle is a double free.
    pub fn object_to_destroy<T: Any>(&mut self, handle: Handle) -> Result<&mut T, Refused> {
        self.check::<T>(handle, ViolationKind::DoubleFree)?;
        self.objects.data(handle).ok_or(Refused)
    }

    fn check<T: Any>(&mut self, handle: Handle, if_stale: ViolationKind) -> Result<(), Refused> {
        let (kind, what) = match self.objects.get(handle) {
            Some(object) if object.data.is::<T>() => return Ok(()),
            Some(object) => (
                ViolationKind::InvalidHandle,
                format!("is a {}", object.kind),
            ),
            None if self.objects.was_destroyed(handle) => (if_stale, "was destroyed".into()),
            None => (ViolationKind::InvalidHandle, "is not a handle".into()),
        };
        Err(self.violation(kind, format_args!("{handle:#x} {what}")))
    }

    /// Notes that the commands up to `point` use `handle`.
    pub fn mark_used(&mut self, handle: Handle, point: Point) {
        if let Some(object) = self.objects.live.get_mut(&handle) {
            object.uses.shed(|used| self.work.is_unawaited(used));
            object.uses.add(point);
        }
    }

    /// Notes that the commands submitted to `queue` so far use `handle`.
    pub fn mark_reached(&mut self, handle: Handle, queue: QueueId) {
        let next = self.work.next_point(queue);
        self.mark_used(
            handle,
            Point {
                count: next.count.saturating_sub(1),
                ..next
            },
        );
    }

    /// Enters a violation unless every use of `handle` is in `after`, or is known to be over.
    pub fn check_idle(&mut self, handle: Handle, after: &Clock) {
        let Some(object) = self.objects.get(handle) else {
            return;
        };
        if object
            .uses
            .0
            .iter()
            .any(|&used| !after.covers(used) && self.work.is_in_flight(used))
        {
            let what = format!(
                "work that nothing has waited for still uses this {}",
                object.kind
            );
            self.violation(ViolationKind::FreedWhileInUse, what);
        }
    }

    /// Destroys an object for the application. Children that it should have destroyed first are a
    /// violation, and go with it.
    pub fn destroy(&mut self, handle: Handle) {
        self.check_childless(handle);
        self.reclaim(handle);
    }

    pub fn check_childless(&mut self, handle: Handle) {
        let mut children = self.objects.children(handle);
        let orphan = children.find(|&(child, it)| !it.internal && self.excuse(child).is_none());
        drop(children);
        if let (Some((_, child)), Some(parent)) = (orphan, self.objects.get(handle)) {
            let what = format!("this {} still has a live {}", parent.kind, child.kind);
            self.violation(ViolationKind::WrongDestroyOrder, what);
        }
    }

    /// Removes an object, its descendants and their memory, with no checks.
    pub fn reclaim(&mut self, handle: Handle) {
        match self.objects.get(handle) {
            None => return,
            // Memory has no children, and is freed too often to search for them.
            Some(object) => match object.data::<super::memory::Address>() {
                Some(address) => self.memory.unmap(address.0),
                None => self.reclaim_children(handle),
            },
        }
        self.forget(handle);
    }

    pub fn reclaim_children(&mut self, handle: Handle) {
        let children: Vec<_> = self
            .objects
            .children(handle)
            .map(|(child, _)| child)
            .collect();
        children.into_iter().for_each(|child| self.reclaim(child));
    }

    /// Takes an object off the ledger and leaves its memory mapped.
    pub(super) fn forget(&mut self, handle: Handle) {
        let object = self.objects.live.remove(&handle);
        if let Some(parent) = object.and_then(|it| it.parent) {
            self.objects.families.remove(&(parent, handle));
        }
    }

    pub fn excuse_with(&mut self, handle: Handle, excuse: Excuse) {
        if let Some(object) = self.objects.get_mut(handle) {
            object.excuse.get_or_insert(excuse);
        }
    }

    /// The application tried to destroy `handle`, and the driver failed it.
    pub fn destructor_failed(&mut self, handle: Handle) {
        self.excuse_with(handle, Excuse::DestructorFailed);
    }

    /// A wait for `clock` failed, so the application may leak what that work uses.
    pub fn wait_failed(&mut self, clock: &Clock) {
        for object in self.objects.live.values_mut() {
            if object
                .uses
                .0
                .iter()
                .any(|&used| self.work.is_in_doubt(used, clock))
            {
                object.excuse.get_or_insert(Excuse::WaitFailed);
            }
        }
    }

    /// Why `handle` may stay alive.
    pub fn excuse(&self, handle: Handle) -> Option<Excuse> {
        let object = self.objects.get(handle)?;
        let lost = match object.device {
            Some(device) => self.lost(device).is_some(),
            None => !self.lost.is_empty(),
        };
        let mut children = self.objects.children(object.refers_to.unwrap_or(handle));
        object
            .excuse
            .or(lost.then_some(Excuse::DeviceLost))
            .or_else(|| {
                let excused = children.any(|(child, _)| self.excuse(child).is_some());
                excused.then_some(Excuse::ExcusedChild)
            })
    }

    pub(super) fn live_resources(&self) -> Vec<Resource> {
        let owned = self
            .objects
            .live
            .iter()
            .filter(|(_, object)| !object.internal);
        owned
            .map(|(&handle, object)| Resource {
                kind: object.kind.into(),
                bytes: object.bytes,
                device: object.device,
                origin: format!("{} (call {})", object.origin.0, object.origin.1),
                excuse: self.excuse(handle),
            })
            .collect()
    }
}
