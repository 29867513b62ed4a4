// Written by `cargo xtask regen-bindings`. Do not edit.

//! Fills the function table from a shared library.

use std::ffi::OsStr;
use std::mem::{self, ManuallyDrop};
use std::{fmt, io};

use libloading::Library;

use crate::Api;

type Function = Option<unsafe extern "C" fn()>;

/// `Api` with its signatures erased. One loop over this compiles to far less than a statement for
/// each of hundreds of fields.
type Table = [Function; Api::SYMBOLS.len()];

impl Api {
    /// Opens the library at `path` and looks up every symbol. A bare file name, such as one of
    /// [`LIBRARY_NAMES`](crate::LIBRARY_NAMES), is searched for in the platform's usual places.
    ///
    /// The library is never closed, so the functions stay valid until the process ends.
    ///
    /// # Errors
    ///
    /// Fails if the library cannot be loaded. A missing symbol only leaves its field `None`.
    ///
    /// # Safety
    ///
    /// Loading a library runs its initialisers, which must be sound to run. Each symbol in
    /// [`SYMBOLS`](Self::SYMBOLS) that it exports must be the function that the header declares.
    pub unsafe fn open(path: impl AsRef<OsStr>) -> io::Result<Self> {
        // SAFETY: the caller vouches for the initialisers, and no finaliser runs through us.
        let library = ManuallyDrop::new(unsafe { Library::new(path) }.map_err(io::Error::other)?);
        Ok(Self::from_table(std::array::from_fn(|index| {
            // SAFETY: the symbol is a function, by the caller's promise. Its address outlives the
            // borrow of `library`, which is never closed.
            let symbol = unsafe { library.get::<Function>(Self::SYMBOLS[index].as_bytes()) };
            symbol.ok().and_then(|function| *function)
        })))
    }

    /// The symbols whose fields are `None`.
    pub fn missing(&self) -> impl Iterator<Item = &'static str> + use<> {
        // SAFETY: as in `from_table`.
        let table = unsafe { mem::transmute::<Self, Table>(self.clone()) };
        let symbols = Self::SYMBOLS.iter().zip(table);
        symbols.filter_map(|(name, function)| function.is_none().then_some(*name))
    }

    fn from_table(table: Table) -> Self {
        // SAFETY: `Api` is `repr(C)` and holds one optional function pointer per symbol, in order.
        // All of them are `unsafe` to call.
        unsafe { mem::transmute::<Table, Self>(table) }
    }
}

impl Default for Api {
    fn default() -> Self {
        Self::from_table([None; Self::SYMBOLS.len()])
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let missing = self.missing().count();
        f.debug_struct("Api")
            .field("resolved", &(Self::SYMBOLS.len() - missing))
            .field("missing", &missing)
            .finish()
    }
}
