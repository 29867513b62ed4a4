//! Everything that the target's own C compiler does.

use std::env::consts::DLL_SUFFIX;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use crate::debug_info::DebugInfo;
use crate::error::{Error, Result};
use crate::interface::Interface;
use crate::source::Source;
use crate::{cargo, digest, entry_points, exports, memory, rules, signatures, stack};

const TARGET_NAME: &str = "the CPU";
const OBJECT: &str = "host.o";
const OPTIMISED: &str = "host.optimized";
/// What `-fstack-usage` writes beside [`OBJECT`].
const STACK_USAGE: &str = "host.su";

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
        let checking = || {
            self.command(&[
                "-DOFFLOAD_CHECK",
                "-fopenmp-simd",
                "-O0",
                "-U_FORTIFY_SOURCE",
            ])
        };
        let mut command = checking();
        command.args([
            "-c",
            "-Werror=vla",
            "-g2",
            "-gdwarf-4",
            "-gz=none",
            "-gno-split-dwarf",
            "-fno-debug-types-section",
        ]);
        let path = source.path.clone();
        let warnings = source.compile(command, &path, "check.o", TARGET_NAME);
        cargo::warn(&warnings.map_err(explain)?);
        let info = DebugInfo::parse(&source.read("check.o")?).map_err(|cause| {
            let compiler = self.tool.path().display();
            Error::new(format!(
                "cannot read the debug information that {compiler} wrote: {cause}"
            ))
        })?;
        let mut interface = signatures::read(&info)?;
        if interface.kernels.is_empty() {
            return Err(Error::new(format!("{} defines no KERNEL", path.display())));
        }
        exports::check_names(&interface)
            .map_err(|why| Error::new(format!("{}: {why}", path.display())))?;

        let mut command = checking();
        command.arg("-E");
        source.compile(command, &path, "check.i", TARGET_NAME)?;
        let findings = rules::check(&String::from_utf8_lossy(&source.read("check.i")?))?;
        for kernel in &mut interface.kernels {
            let functions = findings.functions.get(&kernel.name).cloned();
            kernel.per_item_bytes = memory::measure(&info, kernel, &functions.unwrap_or_default())?;
        }
        interface.per_item_names = findings.per_item_names;
        source.digest = digest::of(source)?;
        Ok(interface)
    }

    /// Builds the kernels into a static library, which their declarations link.
    pub fn compile(&self, source: &mut Source, interface: &mut Interface) -> Result<()> {
        let input = source.write("host.c", entry_points::for_host(source, interface))?;
        let flags = [
            "-c",
            "-O3",
            "-ffp-contract=fast",
            "-fno-trapping-math",
            "-fno-semantic-interposition",
            "-fstack-clash-protection",
            "-fstack-usage",
        ];
        let mut commands = [(); 2].map(|()| self.command(&flags));
        let is_gcc = !self.tool.is_like_clang();
        if is_gcc {
            // GCC does not rename a function that is defined before it is declared. Hide those.
            let mut dump = OsString::from("-fdump-tree-optimized=");
            dump.push(source.write(OPTIMISED, "")?);
            commands[0].arg("-fwhole-program").arg(dump);
            commands[1].args(["-fwhole-program", "-ftrapping-math"]);
        }
        let [command, cautious] = commands;
        // The check build has already shown the warnings.
        source.compile(command, &input, OBJECT, TARGET_NAME)?;
        // Without trapping math, GCC turns `(float)(int)x` into `trunc(x)`, which can be -0. With it,
        // GCC vectorises fewer branches. So only a source where that happened is built with it.
        if is_gcc && String::from_utf8_lossy(&source.read(OPTIMISED)?).contains(" = .TRUNC (") {
            source.compile(cautious, &input, OBJECT, TARGET_NAME)?;
        }
        stack::assign(
            &String::from_utf8_lossy(&source.read(STACK_USAGE)?),
            source,
            interface,
        )?;
        // Cargo would pass a library on to a package's lib.rs alone, and leave its main.rs without.
        cargo::search_for_libraries(&source.file(""));
        let archived = self
            .build
            .clone()
            .cargo_metadata(false)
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

/// Adds what to write where the compiler's words do not tell. For one, the check build borrows
/// OpenMP's rule against jumps.
fn explain(error: Error) -> Error {
    const NOTES: [(&[&str], &str); 2] = [
        (
            &["OpenMP", "undeclared label"],
            "`return`, `break` and `goto` cannot leave or enter an EACH_ITEM or ONE_ITEM block, \
             because a GPU would hang at its barrier. Use `continue` to end an item's block",
        ),
        (
            &["-Werror=vla", "-Wvla"],
            "GPUs have no variable-length arrays. Give a length as a number, an `enum` or a \
             `#define`, since C does not count a `const` variable as a constant. For shared memory \
             that the launch sizes, use DYNAMIC_SHARED",
        ),
    ];
    let mut text = error.to_string();
    for (signs, note) in NOTES {
        let applies =
            |line: &str| line.contains("error") && signs.iter().any(|sign| line.contains(sign));
        if text.lines().any(applies) {
            text += &format!("\nnote: {note}");
        }
    }
    Error::new(text)
}
