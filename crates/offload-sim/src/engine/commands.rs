//! The control language, which the C interface and `OFFLOAD_SIM` share.

use std::ffi::CString;
use std::path::Path;
use std::str::FromStr;

use super::{BUILD_ID, Call, Code, State};
use crate::Trigger;
use crate::vendor::VENDORS;

const MAX_DEVICES: usize = 64;

/// Runs commands that are separated by new lines or `;`, and joins their replies.
///
/// # Safety
///
/// A library that a `kernels` command names must be safe to load, and its table must be right.
pub(super) unsafe fn run_script(call: &mut Call, script: &str) -> Result<String, String> {
    let mut replies = String::new();
    for mut line in script.lines() {
        while !line.is_empty() {
            // These two take the rest of the line as it is, semicolons included.
            if let Some(text) = line.trim_start().strip_prefix("build-log ") {
                call.config.build_log.extend([text, "\n"]);
                break;
            }
            if let Some(path) = line.trim_start().strip_prefix("kernels ") {
                // SAFETY: by the contract.
                unsafe { call.kernels.register_library(Path::new(path.trim())) }?;
                break;
            }
            let (command, rest) = line.split_once(';').unwrap_or((line, ""));
            let words: Vec<_> = command.split_whitespace().collect();
            replies += &run(call, &words).map_err(|why| format!("`{}`: {why}", command.trim()))?;
            line = rest;
        }
    }
    Ok(replies)
}

fn run(call: &mut Call, words: &[&str]) -> Result<String, String> {
    match *words {
        [] | ["isolate"] => {}
        ["seed", seed] => call.random = number(seed)?,
        ["devices", count] => match number(count)? {
            count @ ..=MAX_DEVICES => call.config.devices = count,
            _ => return Err(format!("the limit is {MAX_DEVICES} devices")),
        },
        ["memory", bytes] => call.config.memory = number(bytes)?,
        ["version", version] => call.config.version = Some(number(version)?),
        ["hide", symbol] => call.config.hidden.push(symbol.into()),
        ["peer-access", on] => call.config.peer_access = switch(on)?,
        ["concurrent-managed-access", on] => call.config.concurrent_managed_access = switch(on)?,
        ["sanitizer", on] => call.config.checks.sanitize = switch(on)?,
        ["watchdog", instructions] => call.config.checks.watchdog = number(instructions)?,
        ["paced"] => call.config.paced = true,
        ["stub"] => call.config.stub = true,
        ["fail-build"] => call.config.build_fails = true,
        ["fail", target, mode, status] => {
            let target: Trigger = target.parse()?;
            if let Some(name) = target.function.as_ref().filter(|name| !is_exported(name)) {
                return Err(format!("there is no function `{name}`"));
            }
            call.faults.arm(target, mode.parse()?, code(status)?);
        }
        ["disarm"] => call.faults.disarm(),
        ["lose", index, status] => {
            let device = call.device_index(index)?;
            call.lose_device(device, code(status)?);
        }
        ["hold", index] => {
            let device = call.device_index(index)?;
            call.held.insert(device);
        }
        ["release", index] => {
            let device = call.device_index(index)?;
            call.held.remove(&device);
        }
        ["run"] => call.run_everything(),
        ["is-lost", index] => {
            return Ok(call.lost(call.device_index(index)?).is_some().to_string());
        }
        ["now"] => return Ok(call.work.now.to_string()),
        ["blocked"] => return Ok(call.blocked.to_string()),
        ["call-count"] => return Ok(call.history.total.to_string()),
        ["calls"] => return Ok(call.history.snapshot().encode()),
        ["ledger"] => return Ok(call.ledger().encode()),
        ["build-id"] => return Ok(BUILD_ID.into()),
        [vendor, ref rest @ ..] => {
            let vendor = VENDORS.iter().find(|known| known.name == vendor);
            let reply = vendor.and_then(|vendor| (vendor.command)(call, rest));
            return reply.unwrap_or_else(|| Err("no such command, or wrong arguments".into()));
        }
    }
    Ok(String::new())
}

impl State {
    /// Reads a command's device argument.
    pub fn device_index(&self, word: &str) -> Result<usize, String> {
        match number(word)? {
            index if index < self.config.devices => Ok(index),
            index => Err(format!(
                "there is no device {index} among {}",
                self.config.devices
            )),
        }
    }
}

/// Whether this copy exports a version of the function `name`. A fault on any other could never
/// strike.
fn is_exported(name: &str) -> bool {
    // SAFETY: all zeros are a valid `Dl_info`. `dladdr` gives the path of this very library, which
    // is loaded already, so opening it runs nothing. The symbols are not called.
    unsafe {
        let mut this: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(is_exported as *const _, &mut this);
        let library = libc::dlopen(this.dli_fname, libc::RTLD_NOW | libc::RTLD_NOLOAD);
        ["", "_v2", "_v3", "_v4"].iter().any(|suffix| {
            CString::new([name, suffix].concat())
                .is_ok_and(|symbol| !libc::dlsym(library, symbol.as_ptr()).is_null())
        })
    }
}

fn number<T: FromStr>(word: &str) -> Result<T, String> {
    word.parse()
        .map_err(|_| format!("`{word}` is not a number in range"))
}

/// A failing status, in decimal or, as Level Zero and HSA write theirs, in hexadecimal.
fn code(word: &str) -> Result<Code, String> {
    let parsed = match word.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16)
            .ok()
            .map(|code| code as Code),
        None => word.parse().ok(),
    };
    parsed
        .filter(|&code| code != 0)
        .ok_or_else(|| format!("`{word}` is not an error code"))
}

fn switch(word: &str) -> Result<bool, String> {
    match word {
        "on" | "true" => Ok(true),
        "off" | "false" => Ok(false),
        _ => Err(format!("`{word}` is neither `on` nor `off`")),
    }
}
