//! The pointers that the application passes, as types that are safe to use.

use std::ffi::c_void;

use hsa_sys::hsa_status_t;

use super::status::{INVALID_ARGUMENT, Result, SUCCESS, require};
use crate::engine::Call;

/// Turns a C argument into the type that a function here takes.
pub(super) trait FromC<C> {
    /// # Safety
    ///
    /// The argument must be what the header asks for, and the result must not outlive the call.
    unsafe fn from_c(argument: C) -> Self;
}

impl<C> FromC<C> for C {
    unsafe fn from_c(argument: C) -> Self {
        argument
    }
}

/// Where a result goes. It is null or writable.
pub(super) struct Out<T>(*mut T);

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T> Out<T> {
    /// Refuses a null pointer before anything is created for it.
    pub fn check(&self) -> Result {
        require(!self.0.is_null(), INVALID_ARGUMENT)
    }

    pub fn set(&self, value: T) -> Result {
        self.check()?;
        // SAFETY: a pointer that is not null is writable.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// Where the answer to a query goes. It is null, or has room for the attribute's documented type.
pub(super) struct Answer(*mut c_void);

impl FromC<*mut c_void> for Answer {
    unsafe fn from_c(pointer: *mut c_void) -> Self {
        Self(pointer)
    }
}

impl Answer {
    /// `T` must be the attribute's documented type.
    pub fn set<T: Copy>(self, value: T) -> Result {
        Out(self.0.cast()).set(value)
    }

    /// Writes `text`, cut or padded with NULs to `len` bytes.
    pub fn text(self, text: &str, len: usize) -> Result {
        let padded = text.bytes().chain(std::iter::repeat(0)).take(len);
        require(!self.0.is_null(), INVALID_ARGUMENT)?;
        padded
            .enumerate()
            .try_for_each(|(at, byte)| Out(self.0.cast::<u8>().wrapping_add(at)).set(byte))
    }
}

/// The callback of an `iterate` function, which may be called with its `data`.
pub(super) struct Visitor<T>(Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>);

impl<T> FromC<Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>> for Visitor<T> {
    unsafe fn from_c(
        callback: Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>,
    ) -> Self {
        Self(callback)
    }
}

impl<T> Visitor<T> {
    pub fn visit(
        self,
        call: &mut Call,
        items: impl IntoIterator<Item = T>,
        data: *mut c_void,
    ) -> Result {
        let callback = self.0.ok_or(INVALID_ARGUMENT)?;
        // SAFETY: the application gave the callback together with `data`.
        visit_each(call, items, |item| unsafe { callback(item, data) })
    }
}

/// Runs the application's callback, without the lock, until it answers anything but success.
pub(super) fn visit_each<T>(
    call: &mut Call,
    items: impl IntoIterator<Item = T>,
    callback: impl FnMut(T) -> hsa_status_t,
) -> Result {
    call.unlocked(|| {
        items
            .into_iter()
            .map(callback)
            .try_for_each(|status| require(status == SUCCESS, status))
    })
}

/// The start of an array whose length is another argument. It is null or readable.
pub(super) struct List<T>(*const T);

impl<T> FromC<*const T> for List<T> {
    unsafe fn from_c(pointer: *const T) -> Self {
        Self(pointer)
    }
}

impl<T> FromC<*mut T> for List<T> {
    unsafe fn from_c(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T> List<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// `len` must be the length that the application gave with it.
    pub fn take(&self, len: usize) -> Result<&[T]> {
        require(len == 0 || !self.is_null(), INVALID_ARGUMENT)?;
        // SAFETY: the application gave `len` values there.
        Ok(unsafe { crate::engine::kernels::array(self.0, len) })
    }
}
