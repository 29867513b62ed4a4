//! The functions of `_arrays.pyi`. Python calls each with its lock, and a tuple of arguments.

use std::ffi::{CStr, CString, c_int, c_longlong};
use std::ptr::{null, null_mut};

use offload::Result;
use offload::dlpack::Tensor;

use crate::cpython::*;
use crate::{capsule, engine};

/// The capsule in which an `Array` keeps its `Box<Tensor>`.
const HANDLE: &CStr = c"_arrays.Handle";

/// Declares a function that parses its arguments as `$format` says, and raises its errors.
macro_rules! function {
    (fn $name:ident($format:literal $(, $argument:ident: $type:ty)*) $body:block) => {
        unsafe extern "C" fn $name(_: Object, arguments: Object) -> Object {
            $(let mut $argument: $type = Default::default();)*
            // SAFETY: the format names the arguments' types, and this thread has the lock, which is
            // what the bodies need beyond their own comments.
            unsafe {
                if PyArg_ParseTuple(arguments, $format.as_ptr() $(, &raw mut $argument)*) == 0 {
                    return null_mut();
                }
                let body = || -> Result<Object> { $body };
                body().unwrap_or_else(|error| {
                    let message = CString::new(error.to_string()).unwrap_or_default();
                    PyErr_SetString(PyExc_BufferError, message.as_ptr());
                    null_mut()
                })
            }
        }
    };
}

unsafe fn tensor_in<'a>(handle: Object) -> Option<&'a Tensor> {
    // SAFETY: only `full` makes a capsule of that name. For any other object, Python raises an error.
    unsafe {
        PyCapsule_GetPointer(handle, HANDLE.as_ptr())
            .cast::<Tensor>()
            .as_ref()
    }
}

unsafe extern "C" fn drop_handle(handle: Object) {
    // SAFETY: `full` put the box there, and Python calls this once.
    drop(unsafe { Box::from_raw(PyCapsule_GetPointer(handle, HANDLE.as_ptr()).cast::<Tensor>()) });
}

function!(fn full(c"nnf", rows: usize, columns: usize, value: f32) {
    let tensor = Box::new(unlocked(|| engine()?.full(rows, columns, value))?);
    Ok(PyCapsule_New(Box::into_raw(tensor).cast(), HANDLE.as_ptr(), drop_handle))
});

function!(fn location(c"O", handle: Object) {
    let location = tensor_in(handle).map(Tensor::location);
    Ok(location.map_or(null_mut(), |it| Py_BuildValue(c"ii".as_ptr(), it.device_type, it.device_id)))
});

function!(fn lend(c"OppL", handle: Object, is_versioned: c_int, has_stream: c_int, stream: c_longlong) {
    let stream = (has_stream != 0).then_some(stream);
    tensor_in(handle).map_or(Ok(null_mut()), |it| capsule::lend(it.clone(), stream, is_versioned != 0))
});

function!(fn stream(c"") {
    Ok(match unlocked(engine)?.queue.dlpack_stream() {
        Some(stream) => Py_BuildValue(c"L".as_ptr(), stream),
        None => Py_BuildValue(c"".as_ptr()),
    })
});

function!(fn saxpy(c"fOO", a: f32, x: Object, y: Object) {
    let (x, y) = (capsule::take(x)?, capsule::take(y)?);
    // As with numpy's own functions, it is up to the caller that no other thread writes the arrays.
    unlocked(|| engine()?.saxpy(a, x, y))?;
    Ok(Py_BuildValue(c"".as_ptr()))
});

function!(fn used_bytes(c"") {
    let stats = unlocked(|| {
        let queue = &engine()?.queue;
        queue.synchronize()?;
        queue.device().context()?.pool_stats()
    })?;
    Ok(Py_BuildValue(c"n".as_ptr(), stats.used_bytes))
});

#[unsafe(no_mangle)]
unsafe extern "C" fn PyInit__arrays() -> Object {
    let method = |name: Option<&CStr>, function| PyMethodDef {
        name: name.map_or(null(), CStr::as_ptr),
        function,
        flags: METH_VARARGS,
        doc: null(),
    };
    let functions: [(&CStr, Function); 6] = [
        (c"full", full),
        (c"location", location),
        (c"lend", lend),
        (c"stream", stream),
        (c"saxpy", saxpy),
        (c"used_bytes", used_bytes),
    ];
    let mut methods = Vec::from(functions.map(|(name, it)| method(Some(name), Some(it))));
    methods.push(method(None, None));
    let definition = Box::leak(Box::new(PyModuleDef {
        base: [1, 0, 0, 0, 0],
        name: c"_arrays".as_ptr(),
        doc: null(),
        size: -1,
        methods: methods.leak().as_ptr(),
        slots_and_hooks: [0; 4],
    }));
    // SAFETY: the definition and all that it names live for ever.
    unsafe { PyModule_Create2(definition, PYTHON_ABI_VERSION) }
}
