//! The `hsa` control commands.

use super::runtime::{self, Runtime};
use crate::engine::Call;
use crate::vendor::Reply;

pub(super) const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const DEFAULT_TARGET: &str = "gfx90a:sramecc+:xnack-";

pub(super) struct Settings {
    /// The target ID of each GPU. The last also serves the GPUs beyond it.
    targets: Vec<String>,
    pub min_queue_size: u32,
    pub max_queue_size: u32,
    pub max_code_object_version: u32,
    /// The most items in a grid, over all its dimensions.
    pub max_grid_items: u64,
    /// What agents and ISAs report for each axis of a grid. It limits groups, not items.
    pub max_grid_dim: [u32; 3],
    /// Whether a GPU can be granted a peer's fine-grained memory.
    pub fine_grained_peers: bool,
    /// Whether the next asynchronous copy fails.
    pub fail_copy: bool,
    pub interprets_transfers: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            min_queue_size: 64,
            max_queue_size: 128 << 10,
            max_code_object_version: 6,
            max_grid_items: u64::MAX,
            max_grid_dim: [u32::MAX; 3],
            fine_grained_peers: true,
            fail_copy: false,
            interprets_transfers: false,
        }
    }
}

impl Settings {
    pub fn target(&self, device: usize) -> &str {
        self.targets
            .get(device)
            .or(self.targets.last())
            .map_or(DEFAULT_TARGET, String::as_str)
    }
}

pub(super) fn command(call: &mut Call, words: &[&str]) -> Reply {
    if let ["init" | "shut-down"] = *words {
        let result = if words[0] == "init" {
            runtime::init(call)
        } else {
            runtime::shut_down(call)
        };
        return Some(
            result
                .map(|()| String::new())
                .map_err(|status| status.name().unwrap_or_default().into()),
        );
    }
    let runtime = call.driver::<Runtime>();
    let settings = &mut runtime.settings;
    match *words {
        ["isa", ref names @ ..] if !names.is_empty() => {
            let targets: Vec<_> = names
                .iter()
                .map(|name| name.trim_start_matches(TRIPLE))
                .collect();
            if let Some(name) = targets.iter().find(|name| !name.starts_with("gfx")) {
                return Some(Err(format!(
                    "`{name}` is not a target ID, such as `{DEFAULT_TARGET}`"
                )));
            }
            settings.targets = targets.into_iter().map(String::from).collect();
        }
        ["queue-sizes", min, max] => {
            let (min, max): (u32, u32) = (min.parse().ok()?, max.parse().ok()?);
            if !(min.is_power_of_two() && max.is_power_of_two() && min <= max) {
                return Some(Err(
                    "the sizes must be powers of two, the smaller first".into()
                ));
            }
            (settings.min_queue_size, settings.max_queue_size) = (min, max);
        }
        ["code-object-version", max] => settings.max_code_object_version = max.parse().ok()?,
        ["grid-items", max] => settings.max_grid_items = max.parse().ok()?,
        ["grid-dim", x, y, z] => {
            settings.max_grid_dim = [x.parse().ok()?, y.parse().ok()?, z.parse().ok()?];
        }
        ["fine-grained-peers", possible] => settings.fine_grained_peers = possible.parse().ok()?,
        ["fail-copy"] => settings.fail_copy = true,
        ["interpret-transfers"] => settings.interprets_transfers = true,
        ["users"] => return Some(Ok(runtime.users.to_string())),
        _ => return None,
    }
    Some(Ok(String::new()))
}
