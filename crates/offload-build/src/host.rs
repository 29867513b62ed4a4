//! Everything that the target's own C compiler does.

use std::env::consts::DLL_SUFFIX;
use std::path::PathBuf;
use std::process::Command;

use crate::debug_info::DebugInfo;
use crate::error::{Error, Result};
use crate::interface::Interface;
use crate::source::Source;
use crate::{cargo, entry_points, signatures};

const TARGET_NAME: &str = "the CPU";
const OBJECT: &str = "host.o";

#[derive(Debug)]
pub(crate) struct HostCompiler {
    build: cc::Build,
    tool: cc::Tool,
}

impl HostCompiler {
    pub fn find(source: &Source) -> Result<Self> {
        let mut build = cc::Build::new();
        if !cargo::is_build_script() {
            build
                .target(env!("OWN_TARGET"))
                .host(env!("OWN_TARGET"))
                .cargo_metadata(false);
        }
        // Kernels are optimised in every profile: without that, items run dozens of times slower.
        build
            .opt_level(3)
            .debug(false)
            .pic(true)
            .warnings(true)
            .extra_warnings(false)
            .out_dir(source.file(""));
        let tool = build
            .try_get_compiler()
            .map_err(|cause| Error::new(format!("cannot find a C compiler: {cause}")))?;
        if tool.is_like_msvc() {
            return Err(Error::new(
                "kernels need GCC or clang, not MSVC: set CC=clang",
            ));
        }
        Ok(Self { build, tool })
    }

    /// Our flags follow the user's `CFLAGS`, and so win.
    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.tool.to_command();
        command.arg("-fno-lto").args(flags);
        command
    }

    /// Compiles the source with the checks for misuse, and reads its interface from the result.
    pub fn check(&self, source: &mut Source) -> Result<Interface> {
        let command = self.command(&[
            "-c",
            "-DOFFLOAD_CHECK",
            "-fopenmp-simd",
            "-O0",
            "-U_FORTIFY_SOURCE",
            "-g2",
            "-gdwarf-4",
            "-gz=none",
            "-gno-split-dwarf",
            "-fno-debug-types-section",
        ]);
        let path = source.path.clone();
        let warnings = source.compile(command, &path, "check.o", TARGET_NAME);
        cargo::warn(&warnings.map_err(explain_jumps)?);
        let info = DebugInfo::parse(&source.read("check.o")?).map_err(|cause| {
            let compiler = self.tool.path().display();
            Error::new(format!(
                "cannot read the debug information that {compiler} wrote: {cause}"
            ))
        })?;
        let interface = signatures::read(&info)?;
        if interface.kernels.is_empty() {
            return Err(Error::new(format!("{} defines no KERNEL", path.display())));
        }
        Ok(interface)
    }

    /// Builds the kernels into a static library, and has cargo link it.
    pub fn compile(&self, source: &mut Source, interface: &Interface) -> Result<()> {
        let input = source.write("host.c", entry_points::for_host(source, interface))?;
        let mut command = self.command(&[
            "-c",
            "-O3",
            "-ffp-contract=fast",
            "-fno-trapping-math",
            "-fno-semantic-interposition",
            "-fstack-clash-protection",
        ]);
        if !self.tool.is_like_clang() {
            // GCC does not rename a function that is defined before it is declared. Hide those.
            command.arg("-fwhole-program");
        }
        // The check build has already shown the warnings.
        source.compile(command, &input, OBJECT, TARGET_NAME)?;
        let archived = self
            .build
            .clone()
            .object(source.file(OBJECT))
            .try_compile(&source.prefix);
        archived.map_err(|cause| Error::new(format!("cannot archive the CPU kernels: {cause}")))
    }

    /// Links what [`Self::compile`] built into a shared library.
    pub fn link_library(&self, source: &Source, interface: &Interface) -> Result<PathBuf> {
        let table = source.write("host_table.c", entry_points::host_table(source, interface))?;
        let mut command = self.command(&["-shared", "-I"]);
        command
            .arg(source.file("include"))
            .arg(table)
            .arg(source.file(OBJECT))
            .arg("-lm");
        let library = format!("host{DLL_SUFFIX}");
        source.run(command, &library, TARGET_NAME)?;
        Ok(source.file(&library))
    }
}

/// The check build borrows OpenMP's rule against jumps, so the compiler's words need translating.
fn explain_jumps(error: Error) -> Error {
    let text = error.to_string();
    let is_jump = |line: &str| {
        line.contains("error") && (line.contains("OpenMP") || line.contains("undeclared label"))
    };
    if !text.lines().any(is_jump) {
        return error;
    }
    Error::new(format!(
        "{text}\nnote: `return`, `break` and `goto` cannot leave or enter an EACH_ITEM or ONE_ITEM \
         block, because a GPU would hang at its barrier. Use `continue` to end an item's block"
    ))
}
