//! Finding the shared library that cargo built beside this crate, and making private copies of it.
//!
//! The loader takes two files for two libraries, each with its own statics. So a copy is a
//! simulator of its own, and editing its symbol table makes a symbol really absent.

use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, mem};

use object::elf::{FileHeader64, PF_W, PF_X, PT_LOAD, Sym64};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol};
use tempfile::NamedTempFile;

use crate::engine::BUILD_ID;

/// Names the library, for a program whose build folder is gone.
const LIBRARY_VARIABLE: &str = "OFFLOAD_SIM_LIBRARY";

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The part of the library that the loader maps.
pub(crate) struct Original {
    bytes: Vec<u8>,
    /// The same bytes, for copies to share pages with.
    file: File,
    /// Each exported symbol, and where its table entry is in the file.
    symbols: Vec<(String, usize)>,
    shareable: Vec<Pages>,
}

/// Whole pages that are the same in every copy.
struct Pages {
    in_file: Range<usize>,
    /// From the start of the loaded library.
    in_memory: usize,
    /// The part of `in_file` that no other segment maps.
    exclusive: Range<usize>,
    executable: bool,
}

impl Original {
    pub fn get() -> Result<&'static Self> {
        static ORIGINAL: OnceLock<Result<Original>> = OnceLock::new();
        let original = ORIGINAL.get_or_init(|| Self::parse(read_library()?));
        original.as_ref().map_err(|error| error.to_string().into())
    }

    fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        let elf = ElfFile64::<NativeEndian>::parse(&*bytes)?;
        let table = elf
            .section_by_name(".dynsym")
            .and_then(|section| section.file_range());
        let (table, table_len) = table.ok_or("the library has no symbol table")?;
        let entry = |index| table as usize + index * size_of::<Sym64<NativeEndian>>();
        let symbols = elf
            .dynamic_symbols()
            .filter(|symbol| symbol.is_definition())
            .map(|symbol| Ok((symbol.name()?.to_owned(), entry(symbol.index().0))))
            .collect::<Result<_>>()?;

        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (mut shareable, mut len) = (Vec::new(), 0);
        for segment in elf
            .elf_program_headers()
            .iter()
            .filter(|it| it.p_type(NativeEndian) == PT_LOAD)
        {
            let offset = segment.p_offset(NativeEndian) as usize;
            let end = offset + segment.p_filesz(NativeEndian) as usize;
            let flags = segment.p_flags(NativeEndian);
            // The loader maps whole pages. Only those with the symbol table differ between copies.
            let first =
                (offset / page * page).max(((table + table_len) as usize).next_multiple_of(page));
            if flags & PF_W != PF_W && first < end {
                shareable.push(Pages {
                    in_file: first..end.next_multiple_of(page),
                    in_memory: segment.p_vaddr(NativeEndian) as usize + first - offset,
                    exclusive: first.max(offset.next_multiple_of(page))..end / page * page,
                    executable: flags & PF_X == PF_X,
                });
            }
            len = len.max(end);
        }

        // What follows is debug information and the section table, which the header must now omit.
        bytes.truncate(len);
        type Header = FileHeader64<NativeEndian>;
        bytes[mem::offset_of!(Header, e_shoff)..][..8].fill(0);
        bytes[mem::offset_of!(Header, e_shnum)..size_of::<Header>()].fill(0);
        let mut file = tempfile::tempfile()?;
        file.write_all(&bytes)?;
        Ok(Self {
            bytes,
            file,
            symbols,
            shareable,
        })
    }

    /// An open file with the whole library, for as long as this process lives.
    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().map(|(name, _)| name.as_str())
    }

    /// Writes a copy that exports only the symbols for which `keep` is true.
    pub fn copy(&self, keep: impl Fn(&str) -> bool) -> Result<NamedTempFile> {
        /// `st_info` for a function that is local to its file.
        const LOCAL_FUNCTION: u8 = 2;
        // The loader knows a library by its path for ever, so a name must never come up twice.
        let mut copy = tempfile::Builder::new()
            .prefix("offload-sim-")
            .rand_bytes(16)
            .suffix(".so")
            .tempfile()?;
        copy.write_all(&self.bytes)?;
        for (_, entry) in self.symbols.iter().filter(|(name, _)| !keep(name)) {
            let info = entry + mem::offset_of!(Sym64<NativeEndian>, st_info);
            copy.as_file()
                .write_all_at(&[LOCAL_FUNCTION], info as u64)?;
        }
        Ok(copy)
    }

    /// Frees most of a copy that is no longer needed but can never be unloaded: its code and
    /// constants are mapped from the original, and cut out of its own file. It goes on working.
    ///
    /// # Safety
    ///
    /// `base` must be where this process loaded `copy`, and no other process may be using the file.
    pub unsafe fn shrink(&self, copy: &File, base: usize) {
        for Pages {
            in_file,
            in_memory,
            exclusive,
            executable,
        } in &self.shareable
        {
            let (offset, len) = (in_file.start as libc::off_t, in_file.len());
            let access = libc::PROT_READ | if *executable { libc::PROT_EXEC } else { 0 };
            let (at, flags) = (
                (base + in_memory) as *mut _,
                libc::MAP_PRIVATE | libc::MAP_FIXED,
            );
            // SAFETY: read-only pages are replaced, in one step, by pages with the same contents.
            // After that nothing maps their exclusive part.
            unsafe {
                if libc::mmap(at, len, access, flags, self.file.as_raw_fd(), offset) == at {
                    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
                    let (start, len) = (
                        exclusive.start as libc::off_t,
                        exclusive.len() as libc::off_t,
                    );
                    libc::fallocate(copy.as_raw_fd(), mode, start, len);
                }
            }
        }
    }
}

fn read_library() -> Result<Vec<u8>> {
    if let Some(path) = env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()) {
        return fs::read(&path)
            .map_err(|error| format!("{LIBRARY_VARIABLE}={path:?}: {error}").into());
    }
    // A test lies in `deps`, a binary above it and an example beside it. A doctest lies elsewhere,
    // but is given the folder in the loader's path.
    let executable = env::current_exe()?;
    let near = executable
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join("deps"));
    let loader_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    // `cargo install` takes only the program, and leaves the library in the folder of its build.
    let built_in = Path::new(env!("OUT_DIR")).ancestors().nth(3);
    let folders: Vec<_> = (near.chain(env::split_paths(&loader_path)))
        .chain(built_in.map(|folder| folder.join("deps")))
        .collect();
    let mut libraries = folders
        .iter()
        .flat_map(|folder| candidates(folder))
        .filter_map(|path| fs::read(path).ok());
    let is_ours = |bytes: &Vec<u8>| {
        bytes
            .windows(BUILD_ID.len())
            .any(|text| text == BUILD_ID.as_bytes())
    };
    libraries.find(is_ours).ok_or_else(|| {
        format!(
            "liboffload_sim.so is in none of {folders:?}. Run `cargo build --release -p offload-sim` \
             in the source of offload {}, and set {LIBRARY_VARIABLE} to the path of \
             target/release/liboffload_sim.so",
            env!("CARGO_PKG_VERSION")
        )
            .into()
    })
}

/// Newest first. Cargo adds a hash to the name unless this crate is a path dependency.
fn candidates(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| {
            let name = entry.file_name();
            name.to_str()
                .is_some_and(|name| name.starts_with("liboffload_sim") && name.ends_with(".so"))
        })
        .map(|entry| {
            (
                entry.metadata().and_then(|it| it.modified()).ok(),
                entry.path(),
            )
        })
        .collect();
    found.sort();
    found.into_iter().rev().map(|(_, path)| path).collect()
}
