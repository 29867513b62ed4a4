//! The little of CPython's stable ABI that the extension uses.

use std::ffi::{c_char, c_int, c_void};

pub type Object = *mut c_void;
pub type Function = unsafe extern "C" fn(module: Object, arguments: Object) -> Object;

pub const METH_VARARGS: c_int = 1;
pub const PYTHON_ABI_VERSION: c_int = 3;

#[repr(C)]
pub struct PyMethodDef {
    pub name: *const c_char,
    pub function: Option<Function>,
    pub flags: c_int,
    pub doc: *const c_char,
}

#[repr(C)]
pub struct PyModuleDef {
    /// `PyModuleDef_HEAD_INIT`: a reference count, and then zeros.
    pub base: [usize; 5],
    pub name: *const c_char,
    pub doc: *const c_char,
    pub size: isize,
    pub methods: *const PyMethodDef,
    pub slots_and_hooks: [usize; 4],
}

unsafe extern "C" {
    pub static PyExc_BufferError: Object;
    pub fn PyModule_Create2(definition: *mut PyModuleDef, version: c_int) -> Object;
    pub fn PyArg_ParseTuple(arguments: Object, format: *const c_char, ...) -> c_int;
    pub fn Py_BuildValue(format: *const c_char, ...) -> Object;
    pub fn PyErr_SetString(class: Object, message: *const c_char);
    pub fn PyEval_SaveThread() -> *mut c_void;
    pub fn PyEval_RestoreThread(state: *mut c_void);
    pub fn PyCapsule_New(
        pointer: *mut c_void,
        name: *const c_char,
        destructor: unsafe extern "C" fn(Object),
    ) -> Object;
    pub fn PyCapsule_IsValid(capsule: Object, name: *const c_char) -> c_int;
    pub fn PyCapsule_GetPointer(capsule: Object, name: *const c_char) -> *mut c_void;
    pub fn PyCapsule_SetName(capsule: Object, name: *const c_char) -> c_int;
}

/// Runs `work` while other Python threads run. Any call that waits needs that, because a producer's
/// deleter takes the interpreter's lock, on whichever thread sees its tensor's work end.
///
/// # Safety
///
/// This thread has that lock.
pub unsafe fn unlocked<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the caller's promise, and the state is this thread's.
    unsafe {
        let state = PyEval_SaveThread();
        let result = work();
        PyEval_RestoreThread(state);
        result
    }
}
