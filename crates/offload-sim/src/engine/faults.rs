//! The failures that a test has armed.

use super::Code;
use crate::calls::names_function;
use crate::fault::{Mode, Trigger};

#[derive(Debug, Default)]
pub(crate) struct Faults(Vec<Armed>);

#[derive(Debug)]
struct Armed {
    /// Its `nth` counts down to 1, the call that fails.
    trigger: Trigger,
    mode: Mode,
    code: Code,
}

impl Faults {
    pub fn arm(&mut self, trigger: Trigger, mode: Mode, code: Code) {
        self.0.push(Armed {
            trigger,
            mode,
            code,
        });
    }

    pub fn disarm(&mut self) {
        self.0.clear();
    }

    /// Counts a call against every armed fault, and gives the oldest that strikes it.
    pub fn strike(&mut self, function: &str, can_fail: bool) -> Option<(Mode, Code)> {
        let mut struck = None;
        self.0.retain_mut(|fault| {
            if fault
                .trigger
                .function
                .as_ref()
                .is_some_and(|name| !names_function(name, function))
            {
                return true;
            }
            if fault.trigger.nth > 1 {
                fault.trigger.nth -= 1;
                return true;
            }
            // A loss needs no status code to happen. The others wait for a call that has one.
            if !can_fail && fault.mode != Mode::LoseDevices {
                return true;
            }
            struck.get_or_insert((fault.mode, fault.code));
            fault.mode == Mode::FromThenOn
        });
        struck
    }
}
