//! Everything that the target's own C compiler does.

use std::env::{self, consts::DLL_SUFFIX};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use crate::debug_info::DebugInfo;
use crate::error::{Error, Result};
use crate::gpu::SourceLines;
use crate::interface::Interface;
use crate::source::{LANGUAGE, Source};
use crate::{
    cargo, constants, digest, entry_points, exports, memory, rules, signatures, stack, strips,
};

const TARGET_NAME: &str = "the CPU";
const AS_WRITTEN: &str = "host.i";
const REWRITTEN: &str = "strips.i";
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
            build.target(env!("OWN_TARGET")).host(env!("OWN_TARGET"));
        }
        // `cc` would print dozens of lines ahead of any error.
        build.cargo_metadata(false);
        watch_compiler_settings();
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

    fn checking(&self) -> Command {
        self.command(&[
            "-DOFFLOAD_CHECK",
            "-fopenmp-simd",
            "-O0",
            "-U_FORTIFY_SOURCE",
        ])
    }

    /// Compiles the source with the checks for misuse, and reads its interface from the result.
    pub fn check(&self, source: &mut Source) -> Result<Interface> {
        let mut command = self.checking();
        command.args([
            "-c",
            "-Werror=vla",
            "-g2",
            "-gdwarf-4",
            "-gz=none",
            "-gno-split-dwarf",
            "-fno-debug-types-section",
            "-fno-eliminate-unused-debug-types",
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

        let mut command = self.checking();
        command.args(["-E", "-dD"]);
        source.compile(command, &path, "check.i", TARGET_NAME)?;
        let preprocessed = String::from_utf8_lossy(&source.read("check.i")?).into_owned();
        let findings = rules::check(&preprocessed)?;
        interface.constant_names =
            constants::candidates(source, &preprocessed, &findings.number_names);
        for kernel in &mut interface.kernels {
            let functions = findings.functions.get(&kernel.name).cloned();
            kernel.per_item_bytes = memory::measure(&info, kernel, &functions.unwrap_or_default())?;
        }
        interface.per_item_names = findings.per_item_names;
        interface.shared_names = findings.shared_names;
        interface.type_names = findings.type_names;
        source.digest = digest::of(source)?;
        Ok(interface)
    }

    /// Builds the kernels into a static library, which their declarations link.
    pub fn compile(&self, source: &mut Source, interface: &mut Interface) -> Result<()> {
        let names = interface.constant_names.clone();
        interface.constants =
            constants::evaluate(source, || self.checking(), names, &interface.enumerators)?;
        let input = source.write("host.c", entry_points::for_host(source, interface))?;
        source.compile(self.command(&["-E"]), &input, AS_WRITTEN, TARGET_NAME)?;
        let as_written = source.read(AS_WRITTEN)?;
        let is_gcc = !self.tool.is_like_clang();
        let rewritten = strips::rewrite(&String::from_utf8_lossy(&as_written), interface, is_gcc);
        source.write(REWRITTEN, rewritten)?;
        // The rewriting knows few types, and leaves it to the compiler to refuse a wrong guess.
        if str::from_utf8(&as_written).is_err() || self.optimise(source).is_err() {
            source.write(REWRITTEN, as_written)?;
            self.optimise(source)?;
            let path = source.path.display();
            cargo::warn(&format!(
                "{path} may be slow on the CPU: its blocks could not be vectorised"
            ));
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
            .object(source.file(OBJECT))
            .try_compile(&source.prefix);
        archived.map_err(|cause| Error::new(format!("cannot archive the CPU kernels: {cause}")))
    }

    /// Makes [`OBJECT`] from [`REWRITTEN`]. The check build has already shown the warnings.
    fn optimise(&self, source: &Source) -> Result<()> {
        let flags = [
            "-c",
            "-w",
            "-O3",
            "-ffp-contract=fast",
            "-fno-trapping-math",
            "-fno-semantic-interposition",
            "-fstack-clash-protection",
            "-fstack-usage",
        ];
        let mut commands = [(); 2].map(|()| self.command(&flags));
        let is_gcc = !self.tool.is_like_clang();
        for command in &mut commands {
            command.args(SourceLines::of_profile().then("-g1"));
            command.args(LANGUAGE).arg(source.file(REWRITTEN));
            if is_gcc {
                // GCC does not rename a function that is defined before it is declared. Hide those.
                command.args(["-fwhole-program", "--param=max-unswitch-insns=200"]);
                // It would copy a strip with `rep movs`, which is slow to start.
                command.arg("-fno-tree-loop-distribute-patterns");
                // It would turn selections into branches, and then vectorise both sides of each.
                command.arg("-fno-thread-jumps");
            }
        }
        let [mut command, mut cautious] = commands;
        if is_gcc {
            let mut dump = OsString::from("-fdump-tree-optimized=");
            dump.push(source.write(OPTIMISED, "")?);
            command.arg(dump);
        }
        source.run(command, OBJECT, TARGET_NAME)?;
        // Without trapping math, GCC turns `(float)(int)x` into `trunc(x)`, which can be -0. With it,
        // GCC vectorises fewer branches. So only a source where that happened is built with it.
        if is_gcc && String::from_utf8_lossy(&source.read(OPTIMISED)?).contains(" = .TRUNC (") {
            cautious.arg("-ftrapping-math");
            source.run(cautious, OBJECT, TARGET_NAME)?;
        }
        Ok(())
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

/// The variables from which `cc` makes a compiler's command.
fn watch_compiler_settings() {
    let target = env::var("TARGET").unwrap_or_default();
    let is_native = env::var("HOST").is_ok_and(|host| host == target);
    let side = if is_native { "HOST" } else { "TARGET" };
    for name in ["CC", "CFLAGS", "AR", "ARFLAGS"] {
        let underscored = target.replace(['-', '.'], "_");
        cargo::setting(name);
        cargo::setting(&format!("{side}_{name}"));
        cargo::setting(&format!("{name}_{target}"));
        cargo::setting(&format!("{name}_{underscored}"));
    }
    for name in [
        "CRATE_CC_NO_DEFAULTS",
        "CC_SHELL_ESCAPED_FLAGS",
        "CC_KNOWN_WRAPPER_CUSTOM",
    ] {
        cargo::setting(name);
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
